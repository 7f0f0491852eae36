base_lib = static_library('base',
  'clock.c', 'error.c', 'idle.c', 'log.c', 'mutex.c', 'printable.c', 'quantity.c',
  'shell_word.c', 'stop.c', 'text.c', '../options/command.c', '../options/help.c', '../options/option.c',
  '../settings/address.c', '../settings/default_budget.c', '../settings/descriptor_path.c',
  '../settings/headroom.c', '../settings/hostlist.c', '../settings/settings.c',
  '../settings/table.c',
  include_directories: libfarpage_include)
base_dep = declare_dependency(link_with: base_lib, include_directories: libfarpage_include,
  dependencies: threads)
