recording_tests = executable('recording-tests',
  'advice_test.c', 'format_test.c', 'replay_test.c', '../base/scratch.c', '../../../cli/tune/advice.c',
  include_directories: include_directories('../../../cli/tune'),
  dependencies: [speed_test_dep, replay_dep, jansson, criterion])
test('recording', recording_tests, suite: 'unit', timeout: 300)

skewed = executable('skewed', 'skewed.c',
  dependencies: [workload_dep, libm], override_options: unsanitized)
test('record', find_program('record.sh'),
  suite: ['e2e', 'slow'], env: harness_env, depends: [e2e_needs, skewed], timeout: 300)
