pager_tests = executable('pager-tests',
  'budget_test.c', 'contract_test.c', 'counters_test.c', 'frames_test.c',
  'page_table_test.c', 'thread_placement_test.c', 'prefetch_test.c',
  include_directories: include_directories('../../harness'), dependencies: [pager_dep, criterion])
test('pager', pager_tests, suite: 'unit', timeout: 120)

traffic_tests = executable('traffic-tests', 'traffic_test.c', '../store/rig.c',
  link_args: ['-Wl,--wrap=fetcher_add_waiter,--wrap=pipeline_collect,--wrap=pipeline_note_sent',
              '-Wl,--wrap=tcp_data_path_start,--wrap=uffd_fill_if_empty,--wrap=uffd_install'],
  dependencies: [pager_dep, server_fixture_dep, criterion])
test('traffic', traffic_tests, suite: 'unit', depends: memserver, timeout: 300)
