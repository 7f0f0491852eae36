#include "cpus.h"

#include "base/units.h"
#include "child.h"
#include "settings/settings.h"

#include <errno.h>
#include <unistd.h>

int cpus_pin(size_t which)
{
    cpu_set_t cpus = {0};
    sched_getaffinity(getppid(), sizeof cpus, &cpus);
    for (size_t number = 0, seen = 0; number < CPU_SETSIZE; number++)
        if (CPU_ISSET(number, &cpus) && seen++ != which)
            CPU_CLR(number, &cpus);
    return sched_setaffinity(0, sizeof cpus, &cpus) == 0 ? 0 : -errno;
}

int busy_loops_start(struct busy_loops *loops, struct error *error)
{
    size_t cores = min_u64(settings_count_cpus(), CPU_SETSIZE);
    for (loops->count = 0; loops->count < cores; loops->count++) {
        pid_t loop = child_fork(error);
        if (loop < 0)
            return loop;
        if (loop == 0) {
            cpus_pin(loops->count);
            for (;;)
                ;
        }
        loops->processes[loops->count] = loop;
    }
    return 0;
}

void busy_loops_stop(struct busy_loops *loops)
{
    while (loops->count > 0)
        child_stop(loops->processes[--loops->count]);
}
