# This holds for every Criterion test declared after it, in any directory.
if get_option('b_sanitize').contains('thread')
  criterion = declare_dependency(dependencies: criterion, sources: files('criterion_under_tsan.c'))
elif get_option('b_sanitize').contains('address')
  criterion = declare_dependency(dependencies: criterion, sources: files('criterion_under_asan.c'))
endif

base_tests = executable('base-tests',
  'address_test.c', 'headroom_test.c', 'idle_test.c', 'quantity_test.c', 'scratch.c',
  'command_test.c', 'settings_test.c',
  c_args: '-DSETTINGS_MANUAL="@0@"'.format(
    meson.project_source_root() / 'docs/reference/settings.md'),
  dependencies: [base_dep, criterion])
test('base', base_tests, suite: 'unit', timeout: 120)

mutex_tests = executable('mutex-tests', 'mutex_test.c', '../../../libfarpage/base/mutex.c',
  c_args: '-DFARPAGE_VALIDATE', dependencies: [base_dep, criterion])
test('mutex', mutex_tests, suite: 'unit')
