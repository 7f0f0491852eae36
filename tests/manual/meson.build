heap_statistic = executable('heap-statistic', 'heap_statistic.c', dependencies: library_dep)

test('manual-links', find_program('links.sh'), suite: 'e2e', env: harness_env)
test('manual-names', find_program('names.sh'), suite: 'e2e', env: harness_env,
  depends: product + [bench, heap_statistic], timeout: 120)
test('manual-commands', find_program('commands.sh'), suite: 'programs', env: harness_env,
  depends: product, timeout: 180)
