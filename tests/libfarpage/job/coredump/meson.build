core_programs = [
  executable('crasher', 'crasher.c', dependencies: workload_dep,
    override_options: unsanitized + ['debug=true', 'optimization=0']),
  executable('read-core', 'read_core.c', dependencies: workload_dep, override_options: unsanitized),
]
test('cores', find_program('files.sh'), env: harness_env, depends: [product, core_programs],
  suite: 'e2e', timeout: 300)
test('cores-guest', find_program(meson.project_source_root() / 'scripts/guest'),
  args: ['--', 'env', 'BUILD_DIR=' + meson.project_build_root(), files('guest.sh')],
  depends: [product, core_programs], suite: 'long', timeout: 360, is_parallel: false)
