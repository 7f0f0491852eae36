#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether any thread of a process, other than `ignored`, is on a CPU or waiting for one. */
bool threads_are_running(pid_t process, pid_t ignored);
