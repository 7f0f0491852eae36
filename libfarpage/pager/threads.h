#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether any thread of a process, other than `ignored`, is on a CPU or waiting for one. */
bool threads_are_running(pid_t process, pid_t ignored);

/* The CPU that a thread last ran on, or -1. */
int thread_cpu(pid_t process, pid_t thread);
