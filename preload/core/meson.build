preload_core_sources = files('next.c', 'setup.c', 'waits.c')
