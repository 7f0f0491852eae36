#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The threads of a process, other than `ignored`, that are in one of `states`, as ps names them. */
uint32_t threads_count(pid_t process, pid_t ignored, const char *states);

/* The CPU that a thread last ran on, or -1. */
int thread_cpu(pid_t process, pid_t thread);

/* Whether it was forked, and has not called exec since. */
bool process_is_fork(pid_t process);

struct process_usage {
    uint64_t user_time;
    uint64_t threads;
};

/* Zeros if it cannot be read. */
struct process_usage process_usage(pid_t process);
