commands += {'pool': {
  'sources': files('console.c', 'drain.c', 'main.c', 'progress.c', 'status.c'),
  'dependencies': [wire_dep, jansson],
}}
