preload_sources = attach_sources + contract_sources + files(
  'exit_sample.c', 'files.c', 'heap.c', 'inheritance.c', 'malloc_tuning.c', 'mappings.c',
  'namespaces.c', 'privileges.c', 'proc_mem.c', 'processes.c', 'programs.c', 'service.c', 'shell.c',
  'syscall.c', 'coredump/crash.c', 'coredump/layout.c', 'coredump/limit.c', 'coredump/notes.c',
  'coredump/setup.c', 'coredump/signal_stack.c', 'coredump/signals.c', 'coredump/threads.c',
  'coredump/waits.c', 'coredump/writer.c', 'libc/next.c')
# The hooks define libc's own names, and a child of clone() may change its TLS in mid-call.
preload_c_args = agent_c_args + ['-U_FILE_OFFSET_BITS', '-U_FORTIFY_SOURCE', '-fno-builtin-malloc',
  '-fno-builtin-free', '-fno-stack-protector', '-fno-delete-null-pointer-checks',
  '-DPAGER_FROM_LIBDIR="@0@"'.format(pager_from_libdir)]
# The agent has no TLS for the loader to bind a symbol with.
preload_link_args = ['-Wl,-z,now', '-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions']
