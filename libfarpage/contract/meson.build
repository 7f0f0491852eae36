# The shim compiles these itself, because it is never built with sanitizers.
contract_sources = files('job_stop.c', 'maps_line.c', 'markers.c', 'message.c', 'procfs.c',
  'range_set.c', 'raw.c', 'references.c', 'rlimits.c', 'syscall_marks.c', 'ticket.c')
contract_lib = static_library('contract', contract_sources, include_directories: libfarpage_include)
contract_dep = declare_dependency(link_with: contract_lib, include_directories: libfarpage_include)
