subdir('core')
subdir('footprint')
pager_process_sources = core_sources + footprint_sources + files('command.c', 'device.c', 'door.c',
  'enrol.c', 'limits.c', 'main.c', 'recorder.c', 'report.c', 'roll.c', 'voice.c', 'window.c')
