preload_core_sources = files('crash.c', 'layout.c', 'next.c', 'notes.c', 'setup.c',
  'signal_stack.c', 'signals.c', 'threads.c', 'waits.c', 'writer.c')
