#include "cpus.h"

#include "child.h"

#include <errno.h>

void cores_find(struct cores *cores)
{
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    *cores = (struct cores){0};
    for (int number = 0; number < CPU_SETSIZE; number++)
        if (CPU_ISSET(number, &allowed))
            cores->numbers[cores->count++] = number;
}

int cores_pin(int number)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(number, &only);
    return sched_setaffinity(0, sizeof only, &only) == 0 ? 0 : -errno;
}

int busy_loops_start(struct busy_loops *loops, struct error *error)
{
    struct cores cores;
    cores_find(&cores);
    for (loops->count = 0; loops->count < cores.count; loops->count++) {
        pid_t loop = child_fork(error);
        if (loop < 0)
            return loop;
        if (loop == 0) {
            cores_pin(cores.numbers[loops->count]);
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
