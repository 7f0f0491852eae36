#pragma once

#include "base/clock.h"

/* The CPU time that a process has used, or 0 if there is none. */
static inline uint64_t cpu_time_of(pid_t process)
{
    clockid_t clock;
    return process != 0 && clock_getcpuclockid(process, &clock) == 0 ? clock_read(clock) : 0;
}
