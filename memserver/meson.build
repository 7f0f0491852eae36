memserver_main = files('main.c')
memserver_deps = [net_dep, libcrypto, libmicrohttpd, libnuma, libsystemd]
memserver_lib = static_library('memserver',
  'session/administration.c', 'session/control.c', 'workers/work_queue.c', 'ops/exposition.c', 'session/connection_limit.c', 'memory/handle_cache.c',
  'options.c', 'memory/numa_placement.c', 'session/procedures.c', 'rdma/calls.c', 'rdma/listener.c', 'ops/systemd.c',
  'rdma/poller.c', 'rdma/offer.c', 'memory/registration.c',
  'session/job_table.c', 'session/session.c', 'memory/slab_arena.c', 'memory/slab_allocator.c', 'diagnostics/counters.c', 'tcp/calls.c', 'tcp/data.c',
  'tcp/listener.c', 'diagnostics/log_limit.c', 'tcp/connection.c', 'workers/workers.c',
  libmicrohttpd.found() ? 'ops/metrics.c' : [],
  dependencies: memserver_deps)
memserver_dep = declare_dependency(link_with: memserver_lib,
  include_directories: include_directories('.'), dependencies: memserver_deps)
