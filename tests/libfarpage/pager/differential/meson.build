differential_tester = executable('differential-tester', 'main.c', 'model.c', 'operations.c',
  contract_sources, dependencies: workload_dep, override_options: unsanitized)

differential = find_program('differential.sh')
differential_needs = product + [differential_tester]
test('differential', differential, suite: 'e2e', env: harness_env, depends: differential_needs,
  timeout: 240)
test('differential-long', differential, suite: 'long', depends: differential_needs, timeout: 7200,
  env: harness_env + {'OPERATIONS': '5000000', 'FORKS': '2500'})
test('differential-guest', find_program(meson.project_source_root() / 'scripts/guest'),
  suite: 'long', depends: differential_needs, timeout: 400, is_parallel: false,
  args: ['--', 'env', 'BUILD_DIR=' + meson.project_build_root(), 'OPERATIONS=6000', 'FORKS=12',
         differential.full_path(), 'test_no_servers'])
test('remedies', find_program('remedies.sh'), suite: 'long', env: harness_env,
  depends: differential_tester, timeout: 3600)
