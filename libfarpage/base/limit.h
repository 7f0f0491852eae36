#pragma once

#include <sys/resource.h>

/* Raises a soft resource limit to the hard one. Only for a process that is farpage's own. */
static inline void limit_raise(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}
