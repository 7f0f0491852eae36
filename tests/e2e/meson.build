peak_memory = executable('peak-memory', 'peak_memory.c', override_options: unsanitized)

e2e_tools = [peak_memory]
foreach tool : ['ballast', 'corrupt_page', 'counters', 'neighbours', 'without']
  e2e_tools += executable(tool.replace('_', '-'), tool + '.c',
    dependencies: workload_dep, override_options: unsanitized)
endforeach
e2e_tools += executable('static-ballast', 'ballast.c',
  dependencies: workload_dep, override_options: unsanitized, link_args: '-static')
e2e_needs = product + e2e_tools

foreach name : ['failures', 'launcher', 'machines', 'overcommit', 'placement', 'settings', 'threads']
  test(name, find_program(name + '.sh'),
    suite: 'e2e', env: harness_env, depends: e2e_needs, timeout: 300)
endforeach
test('local_tier', find_program('local_tier.sh'),
  suite: ['e2e', 'slow'], env: harness_env, depends: e2e_needs, timeout: 300)
test('sort', find_program('sort.sh'), args: 'test_launcher_over_tcp',
  suite: ['e2e', 'slow'], env: harness_env, depends: e2e_needs, timeout: 300)
test('all-sorts', find_program('sort.sh'),
  suite: 'long', env: harness_env, depends: e2e_needs, timeout: 300)
test('pool-commands', find_program('pool_commands.sh'),
  suite: ['e2e', 'slow'], env: harness_env, depends: [farpage, memserver, stand_in_job], timeout: 300)
test('bookkeeping', find_program('bookkeeping.sh'),
  args: ['test_400_mib', 'test_untouched_address_space'],
  suite: 'e2e', env: harness_env, depends: e2e_needs, timeout: 300)

test('patience', find_program('patience.sh'),
  suite: 'long', env: harness_env, depends: e2e_needs, timeout: 300)
test('bookkeeping-4-gib', find_program('bookkeeping.sh'), args: 'test_growth_to_4_gib',
  suite: 'long', env: harness_env, depends: e2e_needs, timeout: 900)
# Short lines make millions of misses in no order.
test('sort-short-lines', find_program('sort.sh'), args: 'test_launcher_over_tcp',
  suite: 'long', env: harness_env + {'LINE_BYTES': '40'}, depends: e2e_needs, timeout: 1200)

# The probe stands in for malloc and the locks, as the sanitizers do.
if get_option('b_sanitize') == 'none'
  probe_args = []
  foreach name : ['mailbox_requests_answer', 'faults_serve', 'fetcher_advance', 'inbox_post',
                  'layout_read', 'layout_settle', 'read', 'reader_decode', 'reader_release',
                  'reader_start', 'space_lock', 'threads_count', 'uffd_install', 'uffd_wake',
                  'waker_maintain']
    probe_args += '-Wl,--wrap=' + name
  endforeach
  probed_pager = executable('probed-pager', 'fault_probe.c',
    objects: pager.extract_all_objects(recursive: false),
    link_args: probe_args, dependencies: [pager_dep, jansson, libdl])
  test('fault-path', find_program('fault_path.sh'),
    suite: 'e2e', env: harness_env, depends: e2e_needs + [probed_pager], timeout: 300)
endif
