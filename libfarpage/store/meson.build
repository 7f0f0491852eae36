store_deps = [coder_dep, net_dep, libcrypto, liblz4, libnuma]
store_lib = static_library('store',
  'store.c', 'disk/driver_threads.c', 'disk/driver_uring.c', 'disk/file.c',
  'disk/queue.c', 'encode/cipher.c', 'encode/codec.c', 'read/degraded_read.c', 'read/reader.c',
  'read/rebuild.c', 'stripe/catalog.c', 'stripe/io_context.c', 'stripe/stable_array.c',
  'tier/health.c', 'tier/lender.c', 'tier/lender_state.c', 'tier/lender_thread.c',
  'tier/placement.c', 'tier/pool.c', 'tier/pool_open.c', 'tier/slab_set.c', 'write/appender.c',
  'write/compaction.c', 'write/repair.c', 'write/rewriter.c', 'write/stripe_sender.c',
  'write/writer.c',
  dependencies: store_deps)
store_dep = declare_dependency(link_with: store_lib, dependencies: store_deps)
