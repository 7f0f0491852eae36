top_include = include_directories('../../../cli/top')
reading_tests = executable('top-reading-tests', 'rates_test.c', top_reading_sources,
  include_directories: [top_include, include_directories('../../libfarpage/base')],
  dependencies: [pager_dep, criterion])
test('top-reading', reading_tests, suite: 'unit')

if not libncurses.found()
  subdir_done()
endif

top_needs = e2e_needs + executable('region-holder', 'region_holder.c', dependencies: library_dep)
test('top-samples', find_program('samples.sh'),
  suite: 'e2e', env: harness_env, depends: top_needs, timeout: 300)
test('top-screen', find_program('screen.sh'),
  suite: 'programs', env: harness_env, depends: top_needs, timeout: 300)
test('top-crowds', find_program('crowds.sh'),
  suite: 'long', env: harness_env, depends: top_needs, timeout: 300)
