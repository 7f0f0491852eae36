store_deps = [coder_dep, net_dep, libcrypto, liblz4, libnuma]
store_lib = static_library('store',
  'tier/lender_state.c', 'write/appender.c', 'stripe/catalog.c', 'encode/cipher.c', 'encode/codec.c', 'write/compaction.c', 'read/degraded_read.c',
  'disk/driver_threads.c', 'disk/driver_uring.c', 'disk/file.c', 'disk/filesystem.c',
  'disk/queue.c', 'tier/health.c', 'tier/pool_open.c',
  'tier/slab_set.c', 'tier/lender_thread.c', 'stripe/io_context.c', 'tier/lender.c', 'write/rewriter.c', 'write/stripe_sender.c', 'tier/placement.c', 'tier/pool.c',
  'read/reader.c', 'read/rebuild.c', 'write/repair.c', 'stripe/stable_array.c', 'store.c', 'write/writer.c',
  dependencies: store_deps)
store_dep = declare_dependency(link_with: store_lib, dependencies: store_deps)
