# Builds that are not for speed check the page tables' invariants as they run.
validating = get_option('optimization') in ['0', 'g'] or get_option('b_sanitize') != 'none'
pager_lib = static_library('pager',
  'arming.c', 'bell.c', 'budget.c', 'calls.c', 'counters.c', 'eviction.c', 'exit_watch.c',
  'faults.c', 'fetcher.c',
  'fork_grace.c', 'frames.c', 'handler.c', 'hints.c', 'huge_pages.c', 'layout.c', 'mappings.c', 'page.c', 'page_queue.c',
  'page_table.c', 'pager.c', 'prefetch.c', 'reclaimer.c', 'registration.c', 'remap.c', 'replacement.c', 'snapshot.c',
  'space.c', 'stop.c', 'threads.c', 'trace.c', 'uffd.c', 'writeback.c',
  c_args: validating ? ['-DFARPAGE_VALIDATE'] : [],
  dependencies: [contract_dep, recording_dep, store_dep])
pager_dep = declare_dependency(link_with: pager_lib, dependencies: [contract_dep, recording_dep, store_dep])
