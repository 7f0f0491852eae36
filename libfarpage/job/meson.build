subdir('core')
subdir('footprint')
pager_process_sources = core_sources + footprint_sources + files('capacity.c', 'command.c',
  'device.c', 'door.c', 'enrol.c', 'main.c', 'recorder.c', 'report.c', 'resources.c', 'roll.c',
  'seccomp_watch.c', 'voice.c', 'window.c')
