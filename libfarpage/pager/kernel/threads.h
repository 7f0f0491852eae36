#pragma once

#include "contract/procfs.h"

struct thread_time {
    pid_t id;
    char state;
    uint64_t cpu_time;
};

/* A process's threads, but for `ignored`, in one of `states` as ps names them. Free the list. */
struct thread_time *threads_list(pid_t process, pid_t ignored, const char *states, size_t *count);
size_t threads_count(pid_t process, pid_t ignored, const char *states);

/* The CPU that a thread last ran on, or -1. */
int thread_cpu(pid_t process, pid_t thread);

/* Whether it was forked, and has not called exec since. */
bool process_is_fork(pid_t process);

/* Zeros if it cannot be read. */
struct procfs_stat process_stat(pid_t process);
