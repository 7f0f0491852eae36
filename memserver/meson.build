memserver_main = files('main.c')
memserver_deps = [net_dep, libcrypto, libmicrohttpd, libnuma, libsystemd]
memserver_lib = static_library('memserver',
  'options.c', 'diagnostics/counters.c', 'diagnostics/log_limit.c', 'memory/handle_cache.c',
  'memory/numa_placement.c', 'memory/registration.c', 'memory/slab_allocator.c',
  'ops/exposition.c', 'ops/systemd.c', 'rdma/calls.c', 'rdma/listener.c',
  'rdma/offer.c', 'rdma/poller.c', 'session/administration.c', 'session/connection_limit.c',
  'session/control.c', 'session/job_table.c', 'session/procedures.c', 'session/session.c',
  'tcp/calls.c', 'tcp/connection.c', 'tcp/data.c', 'tcp/listener.c', 'workers/work_queue.c',
  'workers/workers.c',
  libmicrohttpd.found() ? 'ops/metrics.c' : [],
  dependencies: memserver_deps)
memserver_dep = declare_dependency(link_with: memserver_lib,
  include_directories: include_directories('.'), dependencies: memserver_deps)
