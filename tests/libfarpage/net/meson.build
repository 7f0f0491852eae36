server_fixture_lib = static_library('server_fixture', 'server_fixture.c',
  c_args: '-DMEMSERVER_PATH="@0@"'.format(memserver.full_path()),
  dependencies: [base_dep, criterion.partial_dependency(compile_args: true)])
# A test that uses it also needs `depends: memserver`.
server_fixture_dep = declare_dependency(link_with: server_fixture_lib,
  include_directories: include_directories('.'), dependencies: base_dep)

stand_in_job = executable('stand-in-job', 'stand_in_job.c', dependencies: net_dep)

net_tests = executable('net-tests',
  'batch_test.c', 'drain_test.c', 'grace_test.c', 'job.c', 'lending_test.c', 'memserver_test.c',
  'outage_test.c', 'protocol_test.c', 'raw_client.c', 'rdma_test.c', 'resume_test.c',
  'transfer_test.c', 'progress_test.c', '../../../cli/pool/progress.c',
  dependencies: [memserver_dep, server_fixture_dep, criterion])
test('net', net_tests, suite: 'unit', depends: memserver, timeout: 300)

net_guest = find_program(meson.project_source_root() / 'scripts/guest')
# The server's options and the control protocol are the same on either transport.
every_transport_test = '!(protocol/*|*bad_option*)'
foreach name, run : {
  'net-rxe': ['guest', 'rxe', '@(batch|transfer)/*'],
  'all-net-rxe': ['long', 'rxe', every_transport_test],
  'net-siw': ['guest-siw', 'siw', every_transport_test],
}
  test(name, net_guest, suite: run[0], depends: memserver, timeout: 660, is_parallel: false,
    args: ['--driver', run[1], '--mtu', '1500', '--timeout', '600', '--',
           'sh', '-c', 'TEST_RDMA_ADDRESS=$GUEST_ADDRESS exec "$0" --jobs 1 --filter "$1"',
           net_tests, run[2]])
endforeach
