pager_lib = static_library('pager',
  'evict/arming.c', 'evict/store_budget.c', 'space/pager_state.c', 'kernel/wakeup.c', 'space/budget.c', 'fault/mailbox_requests.c', 'space/counters.c', 'evict/eviction.c', 'space/exit_watch.c',
  'fault/faults.c', 'fault/fetcher.c',
  'kernel/fork_grace.c', 'space/frames.c', 'fault/handler.c', 'fault/hints.c', 'kernel/huge_pages.c', 'space/layout_events.c', 'kernel/mappings.c', 'policy/page.c', 'policy/page_in.c', 'policy/page_out.c', 'policy/page_set.c', 'policy/page_queue.c',
  'policy/page_table.c', 'pager.c', 'policy/prefetch.c', 'evict/reclaimer.c', 'space/registration.c', 'space/remap.c', 'policy/replacement.c', 'fork_snapshot.c',
  'space/space.c', 'kernel/threads.c', 'space/trace.c', 'kernel/uffd.c', 'evict/writeback.c',
  dependencies: [contract_dep, recording_dep, store_dep])
pager_dep = declare_dependency(link_with: pager_lib, dependencies: [contract_dep, recording_dep, store_dep])
