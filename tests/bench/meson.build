foreach name : ['access', 'codes', 'experiments', 'floor', 'options', 'policy', 'queues', 'sweep']
  test('bench-' + name, find_program(name + '.sh'),
    suite: 'e2e', env: harness_env, depends: [e2e_needs, bench, bench_worker, simulated_gpu],
    timeout: 300)
endforeach
