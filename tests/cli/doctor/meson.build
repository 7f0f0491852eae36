speed_test_tests = executable('speed-test-tests', 'speed_test_test.c',
  dependencies: [speed_test_dep, server_fixture_dep, criterion])
test('speed-test', speed_test_tests, suite: 'unit', depends: memserver, timeout: 120)

test('doctor', find_program('doctor.sh'),
  suite: 'e2e', env: harness_env, depends: e2e_needs, timeout: 300)

doctor_in_guest = ['env', 'BUILD_DIR=' + meson.project_build_root(),
  meson.current_source_dir() / 'guest.sh']
test('doctor-guest', guest, suite: 'long', depends: product, timeout: 360, is_parallel: false,
  args: ['--', doctor_in_guest])
test('doctor-linux-6.1', find_program('old_guest.sh'), suite: 'long', depends: product,
  timeout: 600, is_parallel: false, args: [doctor_in_guest, 'test_linux_6_1'])
