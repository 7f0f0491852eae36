store_deps = [coder_dep, net_dep, libcrypto, liblz4, libnuma]
store_lib = static_library('store',
  'account.c', 'appender.c', 'catalog.c', 'cipher.c', 'codec.c', 'compaction.c', 'detour.c',
  'disk/driver_threads.c', 'disk/driver_uring.c', 'disk/file.c', 'disk/filesystem.c',
  'disk/queue.c', 'health.c', 'pool_open.c',
  'holdings.c', 'keeper.c', 'lane.c', 'lender.c', 'mover.c', 'outbox.c', 'placement.c', 'pool.c',
  'reader.c', 'rebuild.c', 'repair.c', 'stable_array.c', 'store.c', 'writer.c',
  dependencies: store_deps)
store_dep = declare_dependency(link_with: store_lib, dependencies: store_deps)
