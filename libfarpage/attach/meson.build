# `farpage run` uses these as well.
job_start_sources = files('inspect.c', 'launch.c', 'survey.c', 'text.c')
attach_sources = job_start_sources + files('agent.c', 'attachment.c', 'dispatch.c',
  'environment.c', 'fork.c', 'membership.c', 'notes.c', 'orders.c', 'plain_strings.c', 'staging.c', 'throttle.c')
agent_c_args = ['-include', meson.current_source_dir() / 'plain_strings.h']
# For libfarpage.so, which follows no fork. The agent has no TLS for a sanitizer to use.
attach_lib = static_library('attach', job_start_sources, contract_sources,
  'agent.c', 'attachment.c', 'membership.c', 'notes.c', 'orders.c', 'plain_strings.c',
  'staging.c', 'throttle.c',
  c_args: agent_c_args + ['-fno-stack-protector',
    '-DPAGER_FROM_LIBDIR="@0@"'.format(pager_from_libdir)],
  include_directories: libfarpage_include, override_options: unsanitized)
