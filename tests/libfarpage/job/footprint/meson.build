holder_library = shared_library('holder', 'holder_library.c', override_options: unsanitized)
holders = [
  executable('holder', 'holder.c', link_with: holder_library,
    dependencies: workload_dep, override_options: unsanitized),
  executable('static-holder', 'holder.c', 'holder_library.c', link_args: '-static',
    dependencies: workload_dep, override_options: unsanitized),
]
test('footprint', find_program('footprint.sh'),
  suite: 'e2e', env: harness_env, depends: e2e_needs + holders, timeout: 300)
