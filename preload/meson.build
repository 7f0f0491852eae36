preload_sources = attach_sources + contract_sources + files('exit_sample.c', 'files.c',
  'heap.c', 'inheritance.c',
  'mappings.c', 'namespaces.c', 'libc/next.c', 'privileges.c', 'proc_mem.c', 'processes.c',
  'programs.c', 'service.c', 'shell.c', 'syscall.c', 'malloc_tuning.c')
# The hooks define libc's own names, and a child of clone() may change its TLS in mid-call.
preload_c_args = agent_c_args + ['-U_FILE_OFFSET_BITS', '-U_FORTIFY_SOURCE', '-fno-builtin-malloc',
  '-fno-builtin-free', '-fno-stack-protector', '-fno-delete-null-pointer-checks',
  '-DPAGER_FROM_LIBDIR="@0@"'.format(pager_from_libdir)]
# The agent has no TLS for the loader to bind a symbol with.
preload_link_args = ['-Wl,-z,now', '-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions']
