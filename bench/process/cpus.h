#pragma once

#include "base/error.h"

#include <sched.h>
#include <stddef.h>
#include <sys/types.h>

/* The cores that this process may run on. */
struct cpus {
    int numbers[CPU_SETSIZE];
    size_t count;
};

void cpus_find(struct cpus *cpus);

/* Pins the calling thread. */
int cpus_pin(int number);

struct busy_loops {
    pid_t processes[CPU_SETSIZE];
    size_t count;
};

/* Starts one on each core. Stop them after a failure too. */
int busy_loops_start(struct busy_loops *loops, struct error *error);
void busy_loops_stop(struct busy_loops *loops);
