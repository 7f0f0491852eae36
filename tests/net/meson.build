server_fixture_lib = static_library('server_fixture', 'server_fixture.c',
  c_args: '-DMEMSERVER_PATH="@0@"'.format(memserver.full_path()),
  dependencies: [base_dep, criterion.partial_dependency(compile_args: true)])
# A test that uses it also needs `depends: memserver`.
server_fixture_dep = declare_dependency(link_with: server_fixture_lib,
  include_directories: include_directories('.'), dependencies: base_dep)

net_tests = executable('net-tests',
  'job.c', 'transfer_test.c',
  dependencies: [net_dep, server_fixture_dep, criterion])
test('net', net_tests, suite: 'unit', depends: memserver, timeout: 300)
