commands += {'pool': {
  'sources': files('admin_connection.c', 'drain.c', 'main.c', 'progress.c', 'status.c'),
  'dependencies': [wire_dep, jansson],
}}
