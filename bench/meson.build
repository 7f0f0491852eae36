bench_shared_sources = files('latency.c', 'totals.c', 'walk.c')

bench_sources = job_start_sources + bench_shared_sources + files(
  'access_command.c', 'child.c', 'codes_command.c', 'codes_cpu.c', 'codes_gpu.c',
  'codes_specimen.c', 'cores.c', 'delay_proxy.c', 'figure.c', 'floor.c', 'floor_command.c',
  'subreaper.c', 'loopback.c', 'lru.c', 'main.c', 'options.c', 'plot.c', 'report.c',
  'simulate_command.c', 'simulate_optimum.c', 'simulate_pager.c', 'sweep_command.c',
  'table.c', 'testbed.c', 'trial_figures.c')
bench_sources += files('calls_command.c', 'calls_load.c',
  'queues_command.c', 'queues_load.c', 'queues_simulation.c')
bench_c_args = ['-DWORKER_FROM_BINDIR="@0@"'.format(pager_from_bindir)]
bench_deps = [chart_dep, coder_dep, memserver_dep, replay_dep, jansson, libcrypto, libm]

jerasure = cc.find_library('Jerasure', has_headers: 'jerasure/reed_sol.h',
  required: get_option('jerasure'))
if jerasure.found()
  bench_sources += files('codes_jerasure.c')
  # jerasure.h includes its neighbours without their folder.
  bench_c_args += ['-DHAVE_JERASURE', '-idirafter', '/usr/include/jerasure']
  bench_deps += jerasure
endif

# The worker runs under the shim, so it cannot link the libraries, which may have sanitizers.
bench_worker_sources = contract_sources + bench_shared_sources + files(
  'heap.c', 'worker.c', '../libfarpage/base/clock.c', '../libfarpage/base/log.c')

delay_proxy_sources = job_start_sources + files('child.c', 'delay_main.c', 'delay_proxy.c',
  'loopback.c')
