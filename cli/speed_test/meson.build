speed_test_lib = static_library('speed_test', 'speed_test.c', dependencies: store_dep)
speed_test_dep = declare_dependency(link_with: speed_test_lib, include_directories: '.',
  dependencies: store_dep)
