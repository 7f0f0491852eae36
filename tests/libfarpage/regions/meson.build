region_user = executable('region-user', 'region_user.c', 'hints.c', 'lifetime.c',
  dependencies: [workload_dep, library_dep])
region_loader = executable('region-loader', 'region_loader.c', dependencies: [workload_dep, libdl])
test('regions', find_program('regions.sh'), suite: 'e2e', env: harness_env,
  depends: e2e_needs + [region_user, region_loader], timeout: 300)
