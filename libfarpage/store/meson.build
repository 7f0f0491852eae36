store_deps = [net_dep, libcrypto, liblz4, libnuma]
store_lib = static_library('store',
  'catalog.c', 'codec.c', 'lane.c', 'lender.c', 'pool.c', 'reader.c', 'stable_array.c',
  'store.c', 'writer.c',
  dependencies: store_deps)
store_dep = declare_dependency(link_with: store_lib, dependencies: store_deps)
