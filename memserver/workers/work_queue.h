#pragma once

/* Which worker serves which task. It has no threads and no clock, so a simulation can drive it. */

#include "workers/workers.h"

enum {
    DISPATCH_MAX_WORKERS = 256,
    DISPATCH_QUEUED = -1,
};

/* A queue holds a task only while none of the workers that serve it is idle. */
struct dispatch {
    enum queueing queueing;
    uint32_t worker_count;
    struct work_queue {
        STAILQ_HEAD(, task) tasks;
        SLIST_HEAD(, idle_worker) idle; /* The latest first: it is awake, and its cache is warm. */
    } queues[DISPATCH_MAX_WORKERS];
    struct idle_worker {
        SLIST_ENTRY(idle_worker) link;
    } workers[DISPATCH_MAX_WORKERS];
};

/* All workers begin idle. */
void dispatch_init(struct dispatch *dispatch, uint32_t worker_count, enum queueing queueing);

/* Returns the worker that is now busy with the task, or DISPATCH_QUEUED. */
int dispatch_arrive(struct dispatch *dispatch, struct task *task);

/* For a worker that has finished a task. NULL: it is idle until dispatch_arrive() names it. */
struct task *dispatch_next(struct dispatch *dispatch, uint32_t worker);
