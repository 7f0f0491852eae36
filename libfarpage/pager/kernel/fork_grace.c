#include "pager/kernel/fork_grace.h"

#include "base/clock.h"
#include "base/units.h"
#include "pager/kernel/threads.h"

#include <stdlib.h>

/* Far more than any call works on one set of pages. */
#define AMPLE_CPU_TIME (20 * MILLISECOND)

static const struct thread_time *find(const struct thread_time *threads, size_t count, pid_t id)
{
    for (size_t i = 0; i < count; i++)
        if (threads[i].id == id)
            return &threads[i];
    return NULL;
}

bool fork_grace_has_ended(struct fork_grace *grace, pid_t process, pid_t agent)
{
    if (!grace->is_due && grace->busy_count == 0)
        return true;
    size_t count;
    struct thread_time *threads = threads_list(process, agent, "RD", &count);
    if (grace->is_due) {
        free(grace->busy);
        *grace = (struct fork_grace){false, clock_now(), threads, count};
        return count == 0;
    }
    size_t left = 0;
    for (size_t i = 0; i < grace->busy_count; i++) {
        const struct thread_time *now = find(threads, count, grace->busy[i].id);
        if (now && (now->state != 'R' || now->cpu_time < grace->busy[i].cpu_time + AMPLE_CPU_TIME))
            grace->busy[left++] = grace->busy[i];
    }
    free(threads);
    grace->busy_count = left;
    return left == 0;
}

bool fork_grace_awaits(const struct fork_grace *grace, pid_t thread)
{
    return find(grace->busy, grace->busy_count, thread) != NULL;
}
