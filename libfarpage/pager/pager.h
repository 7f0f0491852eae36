#pragma once

#include "pager/space/budget.h"
#include "pager/space/counters.h"
#include "pager/space/frames.h"
#include "store/store.h"

#include <pthread.h>
#include <sys/queue.h>

struct space;

/*
 * Pages the address spaces of one job. Its threads are the fault handlers and the reclaimer.
 *
 * Lock order: `spaces_lock` or a handler's, a space's, its unborn child's. A fault takes no
 * job-wide lock. Nothing waits for an agent or a server while it holds any of them.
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
    _Atomic uint64_t spaces_attached;
    _Atomic bool closing;
    bool store_is_limited; /* A resource limit may end its growth in memory. */

    pthread_mutex_t spaces_lock;
    LIST_HEAD(, space) spaces; /* Only the reclaimer removes one. */
    uint64_t last_space_id;

    struct reclaimer *reclaimer;
    uint32_t handler_count;
    struct handler *handlers[MAX_FAULT_THREADS];
};

/* Connects to the store and starts the threads. `settings` must outlive the pager. */
int pager_open(const struct settings *settings, struct pager **pager, struct error *error);

/* No space may be left. */
void pager_close(struct pager *pager);

/* A new space that has no process yet. The caller gets a reference. */
struct space *pager_add_space(struct pager *pager);

/* Starts serving a space whose `process` has been filled in. */
void pager_attach(struct pager *pager, struct space *space);

/* Gives up a space that never got its process. */
void pager_abandon(struct pager *pager, struct space *space);

/* With a reference, or NULL. */
struct space *pager_find_space(struct pager *pager, uint64_t id);

/* The attached ones, each with a reference. The caller frees the list. */
struct space **pager_list_spaces(struct pager *pager, size_t *count);
bool pager_has_spaces(struct pager *pager);

/* Tells every agent that the job stops, and why. */
void pager_leave_last_words(struct pager *pager, const char *text, bool explained);

/* For the reclaimer: gives the local tier its share of the budget, and charges what it takes. */
void pager_share_budget(struct pager *pager);

/*
 * For the reclaimer, between batches. Once the embedded store is at a resource limit, the job keeps
 * its pages, as it would without farpage.
 */
void pager_follow_limits(struct pager *pager);

/* Adds the handlers' counters to `total`. */
void pager_count(const struct pager *pager, struct counters *total);
