calls_tests = executable('calls-tests',
  'client_test.c', 'connection_test.c', 'work_queue_test.c', 'latch.c', 'probe.c', 'server_test.c',
  'simulation_test.c', 'workers_test.c',
  '../../../bench/queues/simulation.c', '../../../bench/results/latency.c',
  include_directories: include_directories('../../libfarpage/base', '../../../bench'),
  dependencies: [memserver_dep, pager_dep, server_fixture_dep, criterion, libm])
test('calls', calls_tests, suite: 'unit', depends: memserver, timeout: 300)
