regions_lib = static_library('regions', 'hint.c', 'region.c', 'standalone.c',
  link_with: attach_lib, dependencies: [base_dep, libdl])
