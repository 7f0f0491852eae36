core_sources = files('away_pages.c', 'completion.c', 'core_file.c', 'cores.c', 'origin.c',
  'pattern.c')
