#pragma once

#include "workers/workers.h"

#include <semaphore.h>

/* A task that keeps its worker until it is opened. */
struct latch {
    struct task task;
    sem_t entered;
    sem_t opened;
};

void latch_submit(struct latch *latch, struct workers *workers, uint32_t origin);

/* The same, and waits until a worker has taken it. */
void latch_hold(struct latch *latch, struct workers *workers, uint32_t origin);
void latch_open(struct latch *latch);
