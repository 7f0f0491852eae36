# It needs no library, so that the `farpage` command can use it and still start fast.
pool_key_lib = static_library('pool_key', 'wire/pool_key.c', dependencies: base_dep)
pool_key_dep = declare_dependency(link_with: pool_key_lib, dependencies: base_dep)

# The part that needs no RDMA, for `farpage pool`.
wire_deps = [pool_key_dep, libcrypto, libssl]
wire_lib = static_library('wire',
  'wire/deadline.c', 'wire/endpoint.c', 'wire/peer.c', 'wire/proof.c', 'wire/socket_io.c',
  'wire/tunnel.c', 'wire/wire.c',
  dependencies: wire_deps)
wire_dep = declare_dependency(link_with: wire_lib, dependencies: wire_deps)

net_deps = [wire_dep, libibverbs, libisal, librdmacm, liburing]
net_lib = static_library('net',
  'rdma/completions.c', 'rdma/connection.c', 'rdma/data_path.c', 'rdma/device.c', 'rdma/route.c',
  'rpc/relay.c', 'rpc/reply_path.c', 'rpc/rpc_rdma.c', 'rpc/rpc_tcp.c', 'session/channel.c',
  'session/control_client.c', 'session/handle_table.c', 'session/link.c', 'tcp/data_path.c',
  'tcp/pipeline.c', 'tcp/plain_io.c', 'tcp/uring_io.c', 'transfer/arena.c', 'transfer/handle.c',
  'transfer/ring.c', 'transfer/watcher.c', 'wire/call_slot.c', 'wire/leaf_index.c',
  dependencies: net_deps)
net_dep = declare_dependency(link_with: net_lib, dependencies: net_deps)
