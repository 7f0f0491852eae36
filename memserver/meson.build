memserver_main = files('main.c')
memserver_deps = [net_dep, libcrypto, libmicrohttpd, libnuma, libsystemd]
memserver_lib = static_library('memserver',
  'administration.c', 'control.c', 'dispatch.c', 'exposition.c', 'gate.c', 'handle_cache.c', 'metrics.c',
  'options.c', 'placement.c', 'procedures.c', 'rdma_calls.c', 'rdma_listener.c', 'readiness.c',
  'porter.c', 'rdma_offer.c', 'registration.c',
  'roster.c', 'session.c', 'shelf.c', 'stock.c', 'tally.c', 'tcp_calls.c', 'tcp_data.c',
  'tcp_listener.c', 'throttle.c', 'visitor.c', 'workers.c',
  dependencies: memserver_deps)
memserver_dep = declare_dependency(link_with: memserver_lib,
  include_directories: include_directories('.'), dependencies: memserver_deps)
