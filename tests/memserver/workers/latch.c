#include "latch.h"

#include <errno.h>
#include <unistd.h>

static void stay(struct task *task)
{
    struct latch *latch = (struct latch *)task;
    sem_post(&latch->entered);
    TEMP_FAILURE_RETRY(sem_wait(&latch->opened));
}

void latch_submit(struct latch *latch, struct workers *workers, uint32_t origin)
{
    latch->task = (struct task){.run = stay, .origin = origin};
    sem_init(&latch->entered, 0, 0);
    sem_init(&latch->opened, 0, 0);
    workers_submit(workers, &latch->task);
}

void latch_hold(struct latch *latch, struct workers *workers, uint32_t origin)
{
    latch_submit(latch, workers, origin);
    TEMP_FAILURE_RETRY(sem_wait(&latch->entered));
}

void latch_open(struct latch *latch)
{
    sem_post(&latch->opened);
}
