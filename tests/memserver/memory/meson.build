handle_tests = executable('handle-tests',
  '../../libfarpage/net/job.c', 'cache_test.c', 'cached_server.c', 'handle_test.c', 'isolation_test.c',
  'procedure_test.c',
  dependencies: [memserver_dep, server_fixture_dep, criterion])
test('handles', handle_tests, suite: 'unit', depends: memserver)

foreach suite, driver : {'long': 'rxe', 'guest-siw': 'siw'}
  test('handles-' + driver, guest, suite: suite, depends: memserver, timeout: 660,
    is_parallel: false,
    args: ['--driver', driver, '--timeout', '600', '--',
           'sh', '-c', 'TEST_RDMA_ADDRESS=$GUEST_ADDRESS exec "$0" --jobs 1', handle_tests])
endforeach

test('lock-limit', guest, suite: 'long', depends: redundancy_needs, timeout: 660,
  is_parallel: false,
  args: ['--timeout', '600', '--', 'env', 'BUILD_DIR=' + meson.project_build_root(),
         meson.current_source_dir() / 'lock_limit.sh'])
