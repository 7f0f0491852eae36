pager_deps = [contract_dep, recording_dep, store_dep]
pager_lib = static_library('pager',
  'fork_snapshot.c', 'pager.c', 'evict/arming.c', 'evict/eviction.c', 'evict/reclaimer.c',
  'evict/store_budget.c', 'evict/writeback.c', 'fault/faults.c', 'fault/fetcher.c',
  'fault/handler.c', 'fault/hints.c', 'fault/mailbox_requests.c', 'fault/placer.c', 'fault/waker.c',
  'kernel/fork_grace.c', 'kernel/mappings.c', 'kernel/thread_placement.c',
  'kernel/threads.c', 'kernel/uffd.c',
  'kernel/wakeup.c', 'policy/page_in.c', 'policy/page_out.c',
  'policy/page_queue.c', 'policy/page_set.c', 'policy/page_table.c', 'policy/prefetch.c',
  'policy/replacement.c', 'space/budget.c', 'space/counters.c', 'space/displaced.c',
  'space/frames.c', 'space/inbox.c', 'space/layout_events.c', 'space/pager_state.c',
  'space/remap.c', 'space/space.c', 'space/trace.c',
  dependencies: pager_deps)
pager_dep = declare_dependency(link_with: pager_lib, dependencies: pager_deps)
