# For programs that run under the shim. Build them with `override_options: unsanitized`.
workload_dep = declare_dependency(
  include_directories: [include_directories('.'), libfarpage_include], dependencies: threads)

# For scripts that source harness.sh.
harness_env = {'BUILD_DIR': meson.project_build_root()}
product = command_programs + [farpage, memserver, pager, preload]

test('counting', find_program('counting.sh'), suite: 'e2e', env: harness_env, timeout: 120,
  depends: executable('sample-tests', 'sample_test.c', dependencies: criterion))
