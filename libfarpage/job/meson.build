footprint_reading_sources = files(
  'footprint/estimate.c', 'footprint/process_status.c', 'footprint/resident.c')
pager_process_sources = footprint_reading_sources + files(
  'attach_handshake.c', 'attach_listener.c', 'inherited_limits.c', 'kernel_check.c', 'main.c',
  'process_limit.c', 'seccomp_watch.c', 'core/away_pages.c', 'core/completion.c',
  'core/core_file.c', 'core/cores.c', 'core/origin.c', 'core/pattern.c', 'footprint/footprint.c',
  'footprint/processes.c', 'footprint/sampler.c', 'footprint/warnings.c', 'state/command_line.c',
  'state/members.c', 'state/stderr_relay.c', 'status/recorder.c', 'status/statistics.c',
  'status/status_socket.c')
