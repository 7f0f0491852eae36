fetching_tests = executable('fetching-tests',
  'calls_test.c', 'offence_test.c', 'policy_test.c', 'probing.c', 'slot_test.c', 'trouble_test.c',
  dependencies: [net_dep, server_fixture_dep, criterion])
test('fetching', fetching_tests, suite: 'unit', depends: memserver, timeout: 120)

fetching_bench = find_program('bench.sh')
test('fetching-bench', fetching_bench, suite: 'e2e', env: harness_env, depends: [bench, memserver])

foreach suite, driver : {'long': 'rxe', 'guest-siw': 'siw'}
  test('fetching-' + driver, net_guest, suite: suite, depends: [bench, memserver], timeout: 660,
    is_parallel: false,
    args: ['--driver', driver, '--mtu', '1500', '--timeout', '600', '--',
           'env', 'BUILD_DIR=' + meson.project_build_root(), 'sh', '-c',
           'TEST_RDMA_ADDRESS=$GUEST_ADDRESS "$0" --jobs 1 --filter "rdma_*/*" && ' +
           'exec "$1" test_it_counts_verbs',
           fetching_tests, meson.current_source_dir() / 'bench.sh'])
endforeach
