footprint_reading_sources = files(
  'footprint/estimate.c', 'footprint/process_status.c', 'footprint/resident.c')
pager_process_sources = footprint_reading_sources + files(
  'attach_handshake.c', 'attach_listener.c', 'inherited_limits.c', 'kernel_check.c', 'main.c',
  'process_limit.c', 'seccomp_watch.c', 'coredump/away_pages.c', 'coredump/completion.c',
  'coredump/core_file.c', 'coredump/cores.c', 'coredump/origin.c', 'coredump/pattern.c',
  'footprint/footprint.c', 'footprint/processes.c', 'footprint/sampler.c', 'footprint/warnings.c',
  'state/command_line.c', 'state/members.c', 'state/stderr_relay.c', 'status/recorder.c',
  'status/statistics.c', 'status/status_socket.c')
