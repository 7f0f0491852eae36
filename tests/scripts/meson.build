test('layers', find_program('layers.sh'), suite: 'unit', env: harness_env)
