gpu_module_file = 'farpage-cuda.so'

coder_deps = [base_dep, libdl, libisal]
coder_lib = static_library('coder',
  'coder.c', 'coding_matrix.c', 'cpu_coder.c', 'gpu_coder.c', 'gpu_module.c', 'gpu_slice.c',
  c_args: ['-DGPU_MODULE_FILE="@0@"'.format(gpu_module_file),
    '-DGPU_MODULE_FROM_BINDIR="@0@"'.format(pager_from_bindir)],
  dependencies: coder_deps)
coder_dep = declare_dependency(link_with: coder_lib, dependencies: coder_deps)

# nvcc is run by hand: as a Meson language it would be given the C compiler's sanitizers.
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
cuda_architectures = '-arch=all-major'
nvcc_probe = [nvcc, cuda_architectures, '-x', 'cu', '-M', '/dev/null']
has_cuda = nvcc.found() and get_option('cuda').require(
  run_command(nvcc_probe, check: false).returncode() == 0,
  error_message: 'nvcc is older than 11.5, or refuses this C++ compiler').allowed()

# The runtime is linked in, so the module needs only the driver.
gpu_module_source = files('gpu_cuda.cu')
gpu_module_command = [nvcc, cuda_architectures, '-O2', '--shared', '--cudart=static',
  '-Xcompiler=-fPIC,-fvisibility=hidden,-Wall,-Wextra', '-Xlinker=--exclude-libs=ALL',
  get_option('werror') ? ['--Werror=all-warnings', '-Xcompiler=-Werror'] : [],
  '-I' + meson.current_source_dir() / '..', '-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '@INPUT@']
