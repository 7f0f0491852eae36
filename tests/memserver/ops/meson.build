exposition_tests = executable('exposition-tests', 'exposition_test.c',
  dependencies: [memserver_dep, criterion])
test('exposition', exposition_tests, suite: 'unit')

if libsystemd.found()
  readiness_tests = executable('readiness-tests', 'readiness_test.c',
    dependencies: [net_dep, server_fixture_dep, criterion])
  test('readiness', readiness_tests, suite: 'unit', depends: memserver, timeout: 120)
endif

if libmicrohttpd.found()
  test('metrics', find_program('metrics.sh'),
    suite: 'e2e', env: harness_env, depends: e2e_needs, timeout: 300)
  test('prometheus', find_program('prometheus.sh'),
    suite: 'programs', env: harness_env, depends: e2e_needs, timeout: 300)
endif
