#pragma once

#include "base/units.h"

#include <time.h>

/* The CPU time that a process has used, or 0 if there is none. */
static inline uint64_t cpu_time_of(pid_t process)
{
    clockid_t clock;
    struct timespec time;
    if (process == 0 || clock_getcpuclockid(process, &clock) != 0 ||
        clock_gettime(clock, &time) != 0)
        return 0;
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}
