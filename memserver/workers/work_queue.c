#include "workers/work_queue.h"

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>

/* `number` is a worker's, or a task's origin. */
static struct work_queue *queue_of(struct dispatch *dispatch, uint32_t number)
{
    bool is_shared = dispatch->queueing == QUEUE_SHARED;
    return &dispatch->queues[is_shared ? 0 : number % dispatch->worker_count];
}

void dispatch_init(struct dispatch *dispatch, uint32_t worker_count, enum queueing queueing)
{
    assert(worker_count > 0 && worker_count <= DISPATCH_MAX_WORKERS);
    dispatch->queueing = queueing;
    dispatch->worker_count = worker_count;
    for (uint32_t i = 0; i < worker_count; i++) {
        STAILQ_INIT(&dispatch->queues[i].tasks);
        SLIST_INIT(&dispatch->queues[i].idle);
    }
    for (uint32_t i = 0; i < worker_count; i++)
        dispatch_next(dispatch, i);
}

int dispatch_arrive(struct dispatch *dispatch, struct task *task)
{
    struct work_queue *queue = queue_of(dispatch, task->origin);
    struct idle_worker *worker = SLIST_FIRST(&queue->idle);
    if (!worker) {
        STAILQ_INSERT_TAIL(&queue->tasks, task, link);
        return DISPATCH_QUEUED;
    }
    SLIST_REMOVE_HEAD(&queue->idle, link);
    return (int)(worker - dispatch->workers);
}

struct task *dispatch_next(struct dispatch *dispatch, uint32_t worker)
{
    struct work_queue *queue = queue_of(dispatch, worker);
    struct task *task = STAILQ_FIRST(&queue->tasks);
    if (task)
        STAILQ_REMOVE_HEAD(&queue->tasks, link);
    else
        SLIST_INSERT_HEAD(&queue->idle, &dispatch->workers[worker], link);
    return task;
}
