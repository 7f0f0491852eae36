subdir('core')
subdir('footprint')
pager_process_sources = core_sources + footprint_sources + files('process_limit.c', 'state/command_line.c',
  'kernel_check.c', 'attach_listener.c', 'attach_handshake.c', 'main.c', 'status/recorder.c', 'status/statistics.c', 'inherited_limits.c', 'state/members.c',
  'seccomp_watch.c', 'state/stderr_relay.c', 'status/status_socket.c')
