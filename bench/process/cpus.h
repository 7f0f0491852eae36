#pragma once

#include "base/error.h"

#include <sched.h>
#include <stddef.h>
#include <sys/types.h>

/* Pins the calling thread to one of the cores that its process's parent has, counted from 0. */
int cpus_pin(size_t which);

struct busy_loops {
    pid_t processes[CPU_SETSIZE];
    size_t count;
};

/* Starts one on each core. Stop them after a failure too. */
int busy_loops_start(struct busy_loops *loops, struct error *error);
void busy_loops_stop(struct busy_loops *loops);
