# The compiler must not reason away allocations, or what they do to errno.
compat_args = ['-fno-builtin']
compat_options = {'override_options': unsanitized, 'c_args': compat_args}
scenario_dep = declare_dependency(dependencies: workload_dep,
  link_with: static_library('scenario', 'scenario.c', dependencies: workload_dep,
    kwargs: compat_options))
plugin = shared_module('plugin', 'plugin.c', kwargs: compat_options)

scenarios = find_program('scenarios.sh')
scenario_programs = []
foreach name : ['address_space', 'fork_races', 'forks', 'held_pages', 'invisibility',
                'kernel_access', 'memory_calls', 'overcommit', 'privileges', 'proc_mem',
                'remap_races', 'scans']
  program = executable(name, name + '.c', override_options: unsanitized,
    c_args: compat_args + '-DPLUGIN_PATH="@0@"'.format(plugin.full_path()),
    dependencies: [scenario_dep, name == 'kernel_access' ? liburing : []])
  scenario_programs += program
  foreach way : name == 'memory_calls' ? ['libc', 'syscall', 'inline'] : ['']
    test('-'.join(['compat', name] + (way == '' ? [] : [way])), scenarios, args: name,
      env: harness_env + {'SCENARIO_CALLS': way}, depends: [product, program, plugin],
      suite: 'e2e', timeout: 300)
  endforeach
endforeach

test('compat-without-page-map', scenarios, args: 'memory_calls',
  env: harness_env + {'SCENARIO_CALLS': 'inline', 'SCENARIO_WITHOUT_PAGE_MAP': '1'},
  depends: [product, scenario_programs], suite: 'e2e', timeout: 300)

subjects = [
  executable('subjects', 'subjects.c', dependencies: scenario_dep, kwargs: compat_options),
  executable('out-of-reach-static', 'out_of_reach.c', link_args: '-static', kwargs: compat_options),
  executable('out-of-reach-go', 'out_of_reach.c', c_args: '-DWITH_GO_NOTE',
    override_options: unsanitized),
]
if cc.has_link_argument('-fsanitize=address')
  subjects += executable('subjects-asan', 'subjects.c', dependencies: scenario_dep,
    c_args: '-fsanitize=address', link_args: '-fsanitize=address', override_options: unsanitized)
endif
if cc.has_link_argument('-fsanitize=thread')
  subjects += executable('subjects-tsan', 'subjects.c', dependencies: scenario_dep,
    c_args: '-fsanitize=thread', link_args: '-fsanitize=thread', override_options: unsanitized)
endif
fitting = executable('fitting', 'fitting.c', dependencies: scenario_dep, export_dynamic: true,
  kwargs: compat_options)
test('compat-runs-natively', find_program('runs_natively.sh'), env: harness_env,
  depends: [product, subjects, fitting, scenario_programs], suite: 'e2e', timeout: 300)
test('compat-jobs', find_program('jobs.sh'), env: harness_env, depends: [product, subjects],
  suite: 'e2e', timeout: 300)

allocator_programs = [
  executable('allocator', 'allocator.c', dependencies: scenario_dep, kwargs: compat_options)]
foreach name, library : {
  'jemalloc': cc.find_library('jemalloc', required: false),
  'mimalloc': cc.find_library('mimalloc', required: false),
  'tcmalloc': cc.find_library('tcmalloc_minimal', required: false),
  'builtin': cc.find_library('jemalloc_pic', static: true, required: false),
}
  if library.found()
    allocator_programs += executable('allocator-' + name, 'allocator.c', export_dynamic: true,
      dependencies: [scenario_dep, library, cc.find_library('m')], kwargs: compat_options)
  endif
endforeach
libgc = dependency('bdw-gc', required: false)
if libgc.found()
  allocator_programs += executable('collector', 'collector.c', dependencies: [scenario_dep, libgc],
    kwargs: compat_options)
endif
test('compat-allocators', find_program('allocators.sh'), env: harness_env,
  depends: [product, allocator_programs], suite: 'e2e', timeout: 300)

own_rdma = executable('own_rdma', 'own_rdma.c', dependencies: [scenario_dep, libibverbs, librdmacm],
  kwargs: compat_options)
kernel_holders = executable('kernel_holders', 'kernel_holders.c', dependencies: scenario_dep,
  kwargs: compat_options)
foreach name, run : {
  'compat-guest': ['guest', ['test_reads_through_fuse_direct_io', 'test_reads_through_kernel_tls']],
  'all-compat-guest': ['long', []],
}
  test(name, find_program(meson.project_source_root() / 'scripts/guest'),
    args: ['--', 'env', 'BUILD_DIR=' + meson.project_build_root(), files('guest.sh'), run[1]],
    depends: [product, own_rdma, kernel_holders, subjects, allocator_programs, scenario_programs],
    suite: run[0], timeout: 360, is_parallel: false)
endforeach

nodes = executable('nodes', 'nodes.c', dependencies: scenario_dep, kwargs: compat_options)
test('numa-nodes', find_program(meson.project_source_root() / 'scripts/guest'),
  args: ['--nodes', '2', '--', 'env', 'BUILD_DIR=' + meson.project_build_root(), files('nodes.sh')],
  depends: [product, nodes], suite: 'guest', timeout: 360, is_parallel: false)

test('compat-newer-glibc', find_program('newer_glibc.sh'), env: harness_env,
  depends: [product, scenario_programs, plugin], suite: 'long', timeout: 1800)
test('compat-overcommit-tiny-pieces', scenarios,
  args: ['overcommit', 'fork_with_small_pieces', 'fork_with_small_pieces_in_a_threads_arena'],
  env: harness_env + {'SCENARIO_PIECE_BYTES': '120000', 'SCENARIO_SECONDS': '1500'},
  depends: [product, scenario_programs], suite: 'long', timeout: 3600)
