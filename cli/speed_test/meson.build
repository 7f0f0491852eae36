gauge_lib = static_library('gauge', 'speed_test.c', dependencies: store_dep)
gauge_dep = declare_dependency(link_with: gauge_lib, include_directories: '.',
  dependencies: store_dep)
