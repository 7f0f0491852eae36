#include "workers/work_queue.h"

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>

/* `number` is a worker's, or a task's origin. */
static struct task_list *queue_of(struct work_queue *work_queue, uint32_t number)
{
    bool is_shared = work_queue->queueing == QUEUE_SHARED;
    return &work_queue->queues[is_shared ? 0 : number % work_queue->worker_count];
}

void work_queue_init(struct work_queue *work_queue, uint32_t worker_count, enum queueing queueing)
{
    assert(worker_count > 0 && worker_count <= WORK_QUEUE_MAX_WORKERS);
    work_queue->queueing = queueing;
    work_queue->worker_count = worker_count;
    for (uint32_t i = 0; i < worker_count; i++) {
        STAILQ_INIT(&work_queue->queues[i].tasks);
        SLIST_INIT(&work_queue->queues[i].idle);
    }
    for (uint32_t i = 0; i < worker_count; i++)
        work_queue_next(work_queue, i);
}

int work_queue_arrive(struct work_queue *work_queue, struct task *task)
{
    struct task_list *queue = queue_of(work_queue, task->origin);
    struct idle_worker *worker = SLIST_FIRST(&queue->idle);
    if (!worker) {
        STAILQ_INSERT_TAIL(&queue->tasks, task, link);
        return WORK_QUEUE_QUEUED;
    }
    SLIST_REMOVE_HEAD(&queue->idle, link);
    return (int)(worker - work_queue->workers);
}

struct task *work_queue_next(struct work_queue *work_queue, uint32_t worker)
{
    struct task_list *queue = queue_of(work_queue, worker);
    struct task *task = STAILQ_FIRST(&queue->tasks);
    if (task)
        STAILQ_REMOVE_HEAD(&queue->tasks, link);
    else
        SLIST_INSERT_HEAD(&queue->idle, &work_queue->workers[worker], link);
    return task;
}
