# It stalls in a handler of SIGSEGV, which the sanitizers object to.
catalog_test = get_option('b_sanitize') == 'none' ? ['catalog_test.c'] : []
store_tests = executable('store-tests', 'codec_test.c', 'encryption_test.c', 'placement_test.c',
  'redundancy_test.c', 'rig.c', 'slot_test.c', 'space_test.c', 'tier_test.c', catalog_test,
  dependencies: [store_dep, server_fixture_dep, criterion])
test('store', store_tests, suite: 'unit', depends: memserver, timeout: 300)
test('store-delays', executable('store-delay-tests', 'delays_test.c', 'rig.c',
    dependencies: [store_dep, server_fixture_dep, criterion],
    link_args: ['-Wl,--wrap=pool_changes', '-Wl,--wrap=disk_queue_reap']),
  suite: ['unit', 'slow'], depends: memserver, timeout: 300)
test('store-encrypted', store_tests, suite: ['unit', 'slow'], depends: memserver, timeout: 300,
  env: {'TEST_ENCRYPT': '1'}, args: ['--filter', '@(redundancy|slot)/*'])
