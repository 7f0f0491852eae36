# It needs no library, so that the `farpage` command can use it and still start fast.
pool_key_lib = static_library('pool_key', 'pool_key.c', dependencies: base_dep)
pool_key_dep = declare_dependency(link_with: pool_key_lib, dependencies: base_dep)

# The part that needs no RDMA, for `farpage pool`.
wire_deps = [pool_key_dep, libcrypto, libssl]
wire_lib = static_library('wire',
  'deadline.c', 'endpoint.c', 'peer.c', 'proof.c', 'stream.c', 'tunnel.c', 'wire.c',
  dependencies: wire_deps)
wire_dep = declare_dependency(link_with: wire_lib, dependencies: wire_deps)

net_deps = [wire_dep, libibverbs, libisal, librdmacm, liburing]
net_lib = static_library('net',
  'arena.c', 'call_slot.c', 'caller.c', 'channel.c', 'completions.c', 'handle.c', 'handles.c',
  'leaf_index.c', 'link.c', 'rdma_carrier.c',
  'rdma_connection.c', 'rdma_device.c', 'rdma_route.c',
  'relay.c', 'reply_path.c', 'ring.c', 'rpc_rdma.c', 'rpc_tcp.c',
  'tcp_carrier.c', 'tcp_pipeline.c', 'tcp_plain.c', 'tcp_uring.c',
  dependencies: net_deps)
net_dep = declare_dependency(link_with: net_lib, dependencies: net_deps)
