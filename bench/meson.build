libm = cc.find_library('m')
bench_shared_sources = files('latency.c', 'totals.c', 'walk.c')

bench_sources = job_start_sources + bench_shared_sources + files(
  'access_command.c', 'child.c', 'cores.c', 'delay_proxy.c', 'figure.c', 'floor.c',
  'floor_command.c', 'keeper.c', 'loopback.c', 'lru.c', 'main.c', 'options.c', 'plot.c',
  'report.c', 'simulate_command.c', 'simulate_optimum.c', 'simulate_pager.c', 'svg.c',
  'sweep_command.c', 'table.c', 'testbed.c', 'trial_figures.c')
bench_c_args = ['-DWORKER_FROM_BINDIR="@0@"'.format(pager_from_bindir)]
bench_deps = [pager_dep, jansson, libcrypto, libm]

# The worker runs under the shim, so it cannot link the libraries, which may have sanitizers.
bench_worker_sources = contract_sources + bench_shared_sources + files(
  'heap.c', 'worker.c', '../libfarpage/base/clock.c', '../libfarpage/base/log.c')
