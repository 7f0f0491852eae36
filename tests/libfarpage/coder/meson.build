simulated_gpu = shared_module('simulated-gpu', 'simulated_gpu.c', name_prefix: '',
  include_directories: libfarpage_include)

coder_test_modules = [simulated_gpu]
coder_test_args = ['-DSIMULATED_GPU="@0@"'.format(simulated_gpu.full_path())]
if has_cuda
  coder_test_modules += gpu_module
  coder_test_args += '-DCUDA_MODULE="@0@"'.format(gpu_module.full_path())
endif

coder_tests = executable('coder-tests',
  'choice_test.c', 'cpu_test.c', 'gpu_test.c', 'sample.c',
  c_args: coder_test_args, dependencies: [coder_dep, criterion])
test('coder', coder_tests, suite: 'unit', depends: coder_test_modules, timeout: 120)
