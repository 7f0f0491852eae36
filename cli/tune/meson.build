commands += {'tune': {
  'sources': files('advice.c', 'cluster.c', 'main.c'),
  'dependencies': [speed_test_dep, replay_dep, jansson],
}}
