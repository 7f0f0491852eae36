#include "workers/workers.h"

#include "base/idle.h"
#include "base/mutex.h"
#include "base/thread.h"
#include "base/units.h"
#include "settings/settings.h"
#include "workers/work_queue.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

enum {
    FEWEST_BY_DEFAULT = 2,
    MOST_BY_DEFAULT = 16,
};

struct worker {
    struct workers *workers;
    struct task *handed; /* Written while it is idle, and published by `doorbell`. */
    sem_t doorbell;
};

struct workers {
    struct mutex lock; /* Over `work_queue`. */
    struct work_queue work_queue;
    struct worker *_Atomic poller; /* The last to fall idle. The others leave the CPUs alone. */
    _Atomic uint32_t origins;
    struct worker each[];
};

static struct task *await_task(struct worker *worker, struct idle *idle)
{
    idle_note_work(idle);
    while (sem_trywait(&worker->doorbell) != 0) {
        bool polls = worker->workers->poller == worker && idle_keep_polling(idle);
        if (!polls && sem_wait(&worker->doorbell) == 0)
            break;
    }
    return worker->handed;
}

static struct task *take_next(struct worker *worker)
{
    struct workers *workers = worker->workers;
    SCOPED_MUTEX(&workers->lock);
    struct task *task = work_queue_next(&workers->work_queue, (uint32_t)(worker - workers->each));
    if (!task)
        workers->poller = worker;
    return task;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    /* It always roams: tied to one CPU, it could wake behind a slow task while another is free. */
    struct idle idle = {.never_pins = true};
    idle_prefer_short_turns();
    for (;;) {
        for (struct task *task = await_task(worker, &idle); task; task = take_next(worker))
            task->run(task);
    }
    return NULL;
}

int workers_start(uint32_t count, enum queueing queueing, struct workers **workers,
                  struct error *error)
{
    if (count == 0)
        count =
            (uint32_t)min_u64(max_u64(settings_count_cpus(), FEWEST_BY_DEFAULT), MOST_BY_DEFAULT);
    struct workers *started = calloc(1, sizeof *started + count * sizeof *started->each);
    if (!started)
        return out_of_memory(error);
    work_queue_init(&started->work_queue, count, queueing);
    *workers = started;

    for (uint32_t i = 0; i < count; i++) {
        struct worker *worker = &started->each[i];
        worker->workers = started;
        sem_init(&worker->doorbell, 0, 0);
        int status = thread_start(NULL, NULL, work, worker);
        if (status < 0)
            return error_set(error, status,
                             "cannot start %u workers (%s); lower --workers, or raise `ulimit -u` "
                             "or `ulimit -v`",
                             count, strerror(-status));
    }
    return 0;
}

uint32_t workers_new_origin(struct workers *workers)
{
    return workers->origins++;
}

void workers_submit(struct workers *workers, struct task *task)
{
    mutex_lock(&workers->lock);
    int chosen = work_queue_arrive(&workers->work_queue, task);
    mutex_unlock(&workers->lock);
    if (chosen != WORK_QUEUE_QUEUED) {
        workers->each[chosen].handed = task;
        sem_post(&workers->each[chosen].doorbell);
    }
}
