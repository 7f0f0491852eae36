objects_deps = [store_dep, libsodium]
objects_lib = static_library('objects',
  'heap_open.c', 'array/array.c', 'evict/evacuator.c', 'evict/packer.c', 'evict/sweeper.c',
  'heap/backing.c', 'heap/fetch_context.c', 'heap/heap_budget.c', 'heap/last_error.c',
  'heap/load.c', 'heap/object.c', 'heap/object_writer.c', 'heap/pack.c', 'heap/scope.c',
  'heap/way_chooser.c', 'table/bucket.c', 'table/directory.c', 'table/leaf.c', 'table/lookup.c',
  'table/remote_lookup.c', 'table/search.c', 'table/table.c', 'table/table_each.c',
  'table/table_sweep.c',
  dependencies: objects_deps)
objects_dep = declare_dependency(link_with: objects_lib, dependencies: objects_deps)
