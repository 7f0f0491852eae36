guest = find_program(meson.project_source_root() / 'scripts/guest')
rdma_jobs = ['env', 'BUILD_DIR=' + meson.project_build_root(),
  meson.current_source_dir() / 'rdma.sh']

test('jobs-rxe', guest, suite: 'guest', depends: redundancy_needs, timeout: 960, is_parallel: false,
  args: ['--timeout', '900', '--', rdma_jobs, 'test_a_third_of_its_memory_with_1500_byte_links',
         'test_a_job_that_its_cgroup_would_kill'])
foreach suite, driver : {'long': 'rxe', 'guest-siw': 'siw'}
  test('all-jobs-' + driver, guest, suite: suite, depends: redundancy_needs, timeout: 960,
    is_parallel: false, args: ['--driver', driver, '--timeout', '900', '--', rdma_jobs])
endforeach
test('failures-rxe', guest, suite: 'long', depends: redundancy_needs, timeout: 1260,
  is_parallel: false, args: ['--timeout', '1200', '--', 'env',
    'BUILD_DIR=' + meson.project_build_root(), meson.current_source_dir() / 'failures.sh'])

small_card = shared_module('small-card', 'small_card.c', name_prefix: '',
  dependencies: libibverbs.partial_dependency(compile_args: true), override_options: unsanitized)
test('cards-rxe', guest, suite: 'long', depends: [redundancy_needs, small_card], timeout: 660,
  is_parallel: false, args: ['--timeout', '600', '--', 'env',
    'BUILD_DIR=' + meson.project_build_root(), meson.current_source_dir() / 'cards.sh'])

disk_needs = e2e_needs
foreach tool : ['long_lines', 'set_quota']
  disk_needs += executable(tool.replace('_', '-'), tool + '.c',
    dependencies: workload_dep, override_options: unsanitized)
endforeach
disk_jobs = ['env', 'BUILD_DIR=' + meson.project_build_root(),
  meson.current_source_dir() / 'disk.sh']
test('disk', guest, suite: 'guest', depends: disk_needs, timeout: 660, is_parallel: false,
  args: ['--timeout', '600', '--', disk_jobs, 'test_a_disk_that_fills_up_stops_a_job_with_max_spill',
         'test_failing_reads_stop_the_job', 'test_a_killed_pager_leaves_no_space_taken'])
test('all-disk', guest, suite: 'long', depends: disk_needs, timeout: 660, is_parallel: false,
  args: ['--timeout', '600', '--', disk_jobs])
test('disk-sort', guest, suite: 'long', depends: disk_needs, timeout: 3160, is_parallel: false,
  args: ['--memory', '1024', '--disk', '8192', '--timeout', '3100', '--', disk_jobs,
         'sort_three_times_the_memory'])
