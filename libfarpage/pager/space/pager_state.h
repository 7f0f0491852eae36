#pragma once

#include "base/mutex.h"
#include "pager/kernel/wakeup.h"
#include "pager/space/budget.h"
#include "pager/space/counters.h"
#include "pager/space/frames.h"
#include "store/store.h"

#include <sys/queue.h>

struct space;

/*
 * What all the pager's threads share. A fault takes no job-wide lock, and nothing waits for an
 * agent or a server while it holds one of the pager's.
 */
struct pager {
    const struct settings *settings;
    struct store *store;
    struct headroom *headroom; /* NULL unless the budget is the default one. */
    struct trace *trace;       /* NULL unless the job is recorded. */
    struct budget budget;
    struct frames frames;
    uint32_t order_pages;  /* Evicted at a time. */
    uint32_t window_pages; /* Prefetched at a time. */
    uint32_t least_huge_bytes;
    _Atomic uint64_t installs;
    _Atomic uint64_t pages_evicted;
    _Atomic uint64_t pages_reused;
    _Atomic int64_t inbox_count; /* Those that are open, or opening. */
    _Atomic uint64_t spaces_attached;
    _Atomic bool closing;
    bool store_is_limited; /* A resource limit may end its growth in memory. */

    struct mutex spaces_lock;
    LIST_HEAD(, space) spaces; /* Only the reclaimer removes one. */
    uint64_t last_space_id;

    struct reclaimer *reclaimer;
    uint32_t handler_count;
    struct handler *handlers[MAX_FAULT_THREADS];
    struct handler_wakeup {
        struct wakeup wakeup;
        _Atomic bool is_wanted; /* It sleeps with faults that wait. */
    } handler_wakeups[MAX_FAULT_THREADS];
};

/* A new space that has no process yet. The caller gets a reference. */
struct space *pager_add_space(struct pager *pager);

/* With a reference, or NULL. */
struct space *pager_find_space(struct pager *pager, uint64_t id);

/* The attached ones, each with a reference. The caller frees the list. */
struct space **pager_list_spaces(struct pager *pager, size_t *count);
bool pager_has_spaces(struct pager *pager);

/* Has every handler look over its spaces, or only those with faults that wait. */
void handlers_wake(struct pager *pager);
void handlers_wake_waiting(struct pager *pager);
