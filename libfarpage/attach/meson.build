# `farpage run` uses these as well.
job_start_sources = files('join/inspect.c', 'join/launch.c', 'join/text.c')
attach_core_sources = job_start_sources + files('attachment.c', 'agent/agent.c',
  'agent/installs.c', 'agent/moves.c', 'agent/noted_ranges.c', 'agent/orders.c',
  'agent/plain_strings.c', 'agent/staging.c', 'agent/throttle.c', 'join/membership.c')
attach_sources = attach_core_sources + files('fork.c', 'syscall_dispatch.c', 'join/environment.c')
agent_c_args = ['-include', meson.current_source_dir() / 'agent/plain_strings.h']
# For libfarpage.so, which follows no fork. The agent has no TLS for a sanitizer to use.
attach_lib = static_library('attach', attach_core_sources, contract_sources,
  c_args: agent_c_args + ['-fno-stack-protector',
    '-DPAGER_FROM_LIBDIR="@0@"'.format(pager_from_libdir)],
  include_directories: libfarpage_include, override_options: unsanitized)
