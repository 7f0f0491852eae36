keys_tests = executable('keys-tests',
  'capture_test.c', 'key_file_test.c', 'keyed.c', 'limits_test.c', 'session_test.c',
  '../../base/scratch.c', '../job.c', '../raw_client.c',
  include_directories: include_directories('../../base'),
  dependencies: [net_dep, server_fixture_dep, criterion])
test('keys', keys_tests, suite: 'unit', depends: memserver, timeout: 300)

test('keys-commands', find_program('keys.sh'),
  suite: 'e2e', env: harness_env, depends: e2e_needs, timeout: 300)
test('sharing', find_program('sharing.sh'),
  suite: ['e2e', 'slow'], env: harness_env, depends: e2e_needs, timeout: 600, is_parallel: false)

foreach suite, driver : {'long': 'rxe', 'guest-siw': 'siw'}
  test('keys-' + driver, net_guest, suite: suite, depends: memserver, timeout: 360,
    is_parallel: false,
    args: ['--driver', driver, '--mtu', '1500', '--timeout', '300', '--', 'sh', '-c',
           'TEST_RDMA_ADDRESS=$GUEST_ADDRESS exec "$0" --jobs 1 --filter "session/*"', keys_tests])
endforeach
