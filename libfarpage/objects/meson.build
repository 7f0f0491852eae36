objects_deps = [store_dep, libsodium]
objects_lib = static_library('objects',
  'heap/heap_budget.c', 'array/array.c', 'table/bucket.c', 'heap/fetch_context.c', 'table/directory.c', 'table/remote_lookup.c', 'evict/evacuator.c',
  'heap/last_error.c', 'heap_open.c', 'heap/backing.c', 'table/leaf.c', 'heap/load.c', 'table/lookup.c', 'heap/object.c', 'heap/pack.c', 'evict/packer.c',
  'heap/scope.c', 'table/search.c', 'heap/object_writer.c', 'evict/sweeper.c', 'table/table.c', 'table/table_each.c', 'table/table_sweep.c',
  'heap/way_chooser.c',
  dependencies: objects_deps)
objects_dep = declare_dependency(link_with: objects_lib, dependencies: objects_deps)
