library_tests = executable('library-tests',
  'failure_test.c', 'model_test.c', 'object_test.c', 'rig.c',
  dependencies: [library_dep, server_fixture_dep, criterion])
test('library', library_tests, suite: ['unit', 'slow'], depends: memserver, timeout: 300)
test('library-installed', find_program('installed.sh'), suite: ['e2e', 'slow'], env: harness_env,
  depends: [product, bench, bench_worker, public_library, examples], timeout: 300)

foreach suite, driver : {'long': 'rxe', 'guest-siw': 'siw'}
  test('library-' + driver, guest, suite: suite, depends: memserver, timeout: 660,
    is_parallel: false,
    args: ['--driver', driver, '--timeout', '600', '--', 'sh', '-c',
           'TEST_RDMA_ADDRESS=$GUEST_ADDRESS exec "$0" --jobs 1 --filter "models/*"', library_tests])
endforeach
