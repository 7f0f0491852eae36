if makes_manuals
  test('manuals', find_program('manuals.sh'), suite: 'programs', env: harness_env, depends: manuals,
    timeout: 120)
endif
test('completion', find_program('completion.sh'), suite: 'programs', env: harness_env,
  depends: product + bench, timeout: 120)
test('packages', find_program('packages.sh'), suite: 'long', env: harness_env, timeout: 3600,
  is_parallel: false)
test('minimal', find_program('minimal.sh'), suite: 'long', env: harness_env, timeout: 3600,
  is_parallel: false)
