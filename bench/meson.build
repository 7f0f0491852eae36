bench_shared_sources = files('results/latency.c', 'workload/walk.c')
bench_proxy_sources = files('process/child.c', 'process/delay_proxy.c', 'process/loopback.c')

bench_sources = bench_shared_sources + bench_proxy_sources + job_start_sources + files(
  'main.c', '../cli/install_paths.c',
  'access/command.c', 'access/trial_figures.c',
  'calls/command.c', 'calls/load.c',
  'codes/command.c', 'codes/cpu_backend.c', 'codes/gpu_backend.c',
  'floor/command.c', 'floor/floor.c',
  'policy/command.c', 'policy/optimum.c',
  'process/job_runner.c', 'process/subreaper.c',
  'queues/command.c', 'queues/load.c', 'queues/simulation.c',
  'results/columns.c', 'results/figure.c', 'results/results.c',
  'sweep/command.c', 'workload/lru.c')
bench_c_args = ['-DWORKER_FROM_BINDIR="@0@"'.format(pager_from_bindir)]
bench_deps = [chart_dep, coder_dep, memserver_dep, replay_dep, jansson, libcrypto, libm]

jerasure = cc.find_library('Jerasure', has_headers: 'jerasure/reed_sol.h',
  required: get_option('jerasure'))
if jerasure.found()
  bench_sources += files('codes/jerasure_backend.c')
  # jerasure.h includes its neighbours without their folder.
  bench_c_args += ['-DHAVE_JERASURE', '-idirafter', '/usr/include/jerasure']
  bench_deps += jerasure
endif

# The worker runs under the shim, so it cannot link the libraries, which may have sanitizers.
bench_worker_sources = contract_sources + bench_shared_sources + files(
  'access/worker.c', '../libfarpage/base/clock.c', '../libfarpage/base/log.c')

# Scripts run these from the build directory. They are not installed.
library_trial_sources = files('experiments/library_trial.c', 'workload/walk.c')
delay_proxy_sources = bench_proxy_sources + files('experiments/delay_proxy.c')
