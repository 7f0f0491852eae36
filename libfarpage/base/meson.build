base_lib = static_library('base',
  'address.c', 'clock.c', 'descriptor_path.c', 'error.c', 'headroom.c', 'hostlist.c', 'idle.c', 'limit.c', 'log.c',
  'printable.c', 'quantity.c', 'settings.c', 'share.c', 'shell_word.c',
  include_directories: libfarpage_include)
base_dep = declare_dependency(link_with: base_lib, include_directories: libfarpage_include,
  dependencies: threads)
