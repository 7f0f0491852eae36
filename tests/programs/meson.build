ballast = shared_module('ballast', 'ballast.c', dependencies: workload_dep,
  override_options: unsanitized)

program_tests = {
  'programs': {
    'programs.sh': ['numpy', 'multiprocessing', 'jvm', 'node', 'sqlite', 'xz'],
    'redis.sh': ['bgsave_is_a_snapshot'],
    'suites.sh': ['cpython_mmap', 'stress_mmap', 'stress_mremap', 'stress_malloc'],
  },
  'long': {
    'programs.sh': ['ninja', 'julia', 'python_forks_without_a_warning'],
    'suites.sh': ['cpython_fork1', 'cpython_threading', 'cpython_subprocess',
      'cpython_multiprocessing_fork', 'stress_vm', 'stress_madvise', 'stress_brk', 'stress_fork'],
  },
}
foreach suite, scripts : program_tests
  foreach script, names : scripts
    foreach name : names
      test(name, find_program(script), args: 'test_' + name, suite: suite, env: harness_env,
        depends: product + [ballast, peak_memory], timeout: suite == 'long' ? 1200 : 300)
    endforeach
  endforeach
endforeach
