#include "cpus.h"

#include "child.h"

#include <errno.h>

void cpus_find(struct cpus *cpus)
{
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    *cpus = (struct cpus){0};
    for (int number = 0; number < CPU_SETSIZE; number++)
        if (CPU_ISSET(number, &allowed))
            cpus->numbers[cpus->count++] = number;
}

int cpus_pin(int number)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(number, &only);
    return sched_setaffinity(0, sizeof only, &only) == 0 ? 0 : -errno;
}

int busy_loops_start(struct busy_loops *loops, struct error *error)
{
    struct cpus cpus;
    cpus_find(&cpus);
    for (loops->count = 0; loops->count < cpus.count; loops->count++) {
        pid_t loop = child_fork(error);
        if (loop < 0)
            return loop;
        if (loop == 0) {
            cpus_pin(cpus.numbers[loops->count]);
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
