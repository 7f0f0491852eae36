#pragma once

/* Which worker serves which task. It has no threads and no clock, so a simulation can drive it. */

#include "workers/workers.h"

enum {
    WORK_QUEUE_MAX_WORKERS = 256,
    WORK_QUEUE_QUEUED = -1,
};

/* A queue holds a task only while none of the workers that serve it is idle. */
struct work_queue {
    enum queueing queueing;
    uint32_t worker_count;
    struct task_list {
        STAILQ_HEAD(, task) tasks;
        SLIST_HEAD(, idle_worker) idle; /* The latest first: it is awake, and its cache is warm. */
    } queues[WORK_QUEUE_MAX_WORKERS];
    struct idle_worker {
        SLIST_ENTRY(idle_worker) link;
    } workers[WORK_QUEUE_MAX_WORKERS];
};

/* All workers begin idle. */
void work_queue_init(struct work_queue *queue, uint32_t worker_count, enum queueing queueing);

/* Returns the worker that is now busy with the task, or WORK_QUEUE_QUEUED. */
int work_queue_arrive(struct work_queue *queue, struct task *task);

/* For a worker that has finished a task. NULL: it is idle until work_queue_arrive() names it. */
struct task *work_queue_next(struct work_queue *queue, uint32_t worker);
