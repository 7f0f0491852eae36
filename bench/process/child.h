#pragma once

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
