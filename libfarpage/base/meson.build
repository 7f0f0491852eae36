base_lib = static_library('base',
  '../settings/address.c', 'clock.c', '../settings/descriptor_path.c', 'error.c', '../settings/headroom.c', '../settings/hostlist.c', 'idle.c', 'limit.c', 'log.c',
  'mutex.c',
  'printable.c', 'quantity.c', '../settings/settings.c', '../settings/default_budget.c', 'shell_word.c', 'stop.c',
  '../settings/table.c', '../settings/values.c',
  '../options/command.c', '../options/help.c', '../options/option.c',
  include_directories: libfarpage_include)
base_dep = declare_dependency(link_with: base_lib, include_directories: libfarpage_include,
  dependencies: threads)
