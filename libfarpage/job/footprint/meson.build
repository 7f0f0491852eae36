footprint_reading_sources = files('estimate.c', 'process_status.c', 'resident.c')
footprint_sources = footprint_reading_sources + files('footprint.c', 'processes.c', 'sampler.c',
  'warnings.c')
