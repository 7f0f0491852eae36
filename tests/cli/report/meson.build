report_tests = executable('report-tests', 'extremes_test.c', 'heat_test.c', 'summary_test.c',
  include_directories: include_directories('../../libfarpage/base'), dependencies: [report_dep, criterion])
test('report', report_tests, suite: 'unit', timeout: 120)

test('report-command', find_program('command.sh'),
  suite: 'e2e', env: harness_env, depends: e2e_needs, timeout: 300)
test('report-page', find_program('page.sh'),
  suite: 'programs', env: harness_env, depends: e2e_needs, timeout: 300)
