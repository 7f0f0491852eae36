net_deps = [base_dep, libibverbs, librdmacm, liburing]
net_lib = static_library('net',
  'arena.c', 'channel.c', 'deadline.c', 'endpoint.c', 'link.c', 'peer.c', 'rdma_carrier.c',
  'rdma_connection.c', 'stream.c', 'tcp_carrier.c', 'tcp_pipeline.c', 'tcp_plain.c', 'tcp_uring.c',
  'wire.c',
  dependencies: net_deps)
net_dep = declare_dependency(link_with: net_lib, dependencies: net_deps)
