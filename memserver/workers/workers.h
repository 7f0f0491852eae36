#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/queue.h>

/* A request that is ready to be served. It belongs to the workers until `run` is called. */
struct task {
    void (*run)(struct task *task); /* Never waits for a client. */
    uint32_t origin;                /* A number for its connection. */
    STAILQ_ENTRY(task) link;
};

enum queueing {
    QUEUE_SHARED,
    QUEUE_PER_WORKER, /* Each connection keeps to one worker. It is there to be measured against. */
};

/* The threads that serve requests. They last as long as the process. */
struct workers;

/* A count of 0 means one for each CPU that the thread may use, from 2 to 16. */
int workers_start(uint32_t count, enum queueing queueing, struct workers **workers,
                  struct error *error);

/* Numbers connections in turn. */
uint32_t workers_new_origin(struct workers *workers);

/* For any thread. It never blocks. */
void workers_submit(struct workers *workers, struct task *task);
