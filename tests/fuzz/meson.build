findings_tests = executable('findings-tests', 'findings_test.c',
  dependencies: [pager_dep, criterion])
test('findings', findings_tests, suite: 'unit')

# scripts/fuzz builds these with clang. Other builds only declare them, for clang-tidy.
own_files = files('files.c')
own_files_args = ['-Wl,--wrap=open64,--wrap=openat64,--wrap=fopen64,--wrap=access,--wrap=stat64',
  '-Wl,--wrap=raw_syscall6']
own_sockets = files('sockets.c')
own_sockets_args = ['-Wl,--wrap=send,--wrap=sendmsg,--wrap=recv,--wrap=recvmsg']
pool_command = static_library('pool_command', '../../cli/pool/main.c',
  dependencies: wire_dep,
  c_args: ['-Dmain=pool_command', '-Wno-missing-prototypes'], build_by_default: false)

command_headers = declare_dependency(dependencies: [speed_test_dep, report_dep]).partial_dependency(
  compile_args: true, includes: true)

fuzz_targets = {
  'client': {
    'sources': own_sockets + files('../../cli/pool/admin_connection.c'),
    'dependencies': net_dep,
    'link_args': own_sockets_args + ['-Wl,--wrap=socket_connect,--wrap=tcp_drive_by_uring',
      '-Wl,--wrap=rpc_open_rdma,--wrap=rdma_data_path_open'],
  },
  'cores': {
    'sources': files('../../libfarpage/job/coredump/core_file.c', '../../libfarpage/job/coredump/origin.c',
      '../../libfarpage/job/coredump/pattern.c',
      '../../preload/coredump/layout.c'),
    'dependencies': [base_dep, contract_dep],
  },
  'members': {
    'sources': own_files + files('../../libfarpage/attach/join/environment.c',
      '../../libfarpage/attach/join/text.c'),
    'dependencies': [base_dep, contract_dep],
    'link_args': own_files_args,
  },
  'messages': {
    'dependencies': [base_dep, contract_dep],
  },
  'payloads': {
    'sources': files('../../libfarpage/store/encode/cipher.c', '../../libfarpage/store/encode/codec.c'),
    'dependencies': [memserver_dep, jansson, libcrypto, liblz4],
  },
  'recording': {
    'dependencies': replay_dep,
  },
  'server': {
    'sources': own_sockets,
    'dependencies': memserver_dep,
    'link_args': own_sockets_args + [
      '-Wl,--wrap=madvise,--wrap=pthread_create',
      '-Wl,--wrap=workers_new_origin,--wrap=workers_submit',
      '-Wl,--wrap=ibv_alloc_pd,--wrap=ibv_dealloc_pd',
      '-Wl,--wrap=registration_begin,--wrap=registration_end'],
  },
  'settings': {
    'sources': own_files + files('every_option.c',
      'report_flags.c', 'top_flags.c', 'tune_flags.c'),
    'dependencies': [command_headers, contract_dep, memserver_dep,
      declare_dependency(link_with: pool_command)],
    'link_args': own_files_args + ['-Wl,--wrap=setenv,--wrap=fcntl64'],
  },
  'system': {
    'sources': own_files + files('../../libfarpage/attach/join/inspect.c',
      '../../libfarpage/attach/join/text.c',
      '../../libfarpage/pager/kernel/mappings.c', '../../libfarpage/pager/kernel/thread_placement.c',
      '../../libfarpage/pager/kernel/threads.c', '../../cli/slurm/allocation.c',
      '../../cli/top/job_list.c', '../../libfarpage/pager/space/counters.c', 'slurm_allocation.c',
      'top_job_list.c') + top_reading_sources + footprint_reading_sources,
    'dependencies': [base_dep, contract_dep],
    'link_args': own_files_args + ['-Wl,--wrap=connect'],
  },
}
foreach name, target : fuzz_targets
  executable('fuzz-' + name, name + '_target.c', 'input.c', target.get('sources', []),
    dependencies: target['dependencies'], build_by_default: false,
    c_args: '-fno-inline', # So that the log gives the coverage of static functions by name.
    link_args: ['-fsanitize=fuzzer'] + target.get('link_args', []))
endforeach
