#pragma once

#include "base/clock.h"
#include "base/error.h"

#include <stddef.h>
#include <sys/types.h>

/* Child processes that never outlive the benchmark. Call these from a single-threaded process. */

/* After Ctrl-C and its like, ends every child and waits for it before this process ends. */
void children_end_on_signal(void);

/* Like fork, but returns -errno. The child gets SIGTERM when its parent ends. */
pid_t child_fork(struct error *error);

/* Returns the status as a shell gives it. */
int child_wait(pid_t child);
void child_stop(pid_t child);

/*
 * Runs `body` in a child, and copies back what it has made of `data`. It fails by stop_job(), and
 * then `error` is empty. `task` goes on from "the process that".
 */
int child_call(void (*body)(void *data), void *data, size_t bytes, const char *task,
               struct error *error);

/* Pins the calling thread to one of the cores that its process's parent has, counted from 0. */
int child_pin(size_t which);

/* The CPU time that a process has used, or 0 if there is none. */
static inline uint64_t cpu_time_of(pid_t process)
{
    clockid_t clock;
    return process != 0 && clock_getcpuclockid(process, &clock) == 0 ? clock_read(clock) : 0;
}
