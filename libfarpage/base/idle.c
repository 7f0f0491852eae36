#include "base/idle.h"

#include "base/clock.h"
#include "base/units.h"

#include <sched.h>

#define POLL_TIME (100 * MICROSECOND)
#define SLOW_YIELD MILLISECOND
#define SLOW_YIELD_MEMORY (20 * MILLISECOND)
#define CROWDED_TIME (250 * MILLISECOND)

void idle_note_work(struct idle *idle)
{
    idle->last_work = clock_now();
}

bool idle_keep_polling(struct idle *idle)
{
    uint64_t before = clock_now();
    if (before < idle->crowded_until || before - idle->last_work > POLL_TIME)
        return false;

    sched_yield();
    uint64_t after = clock_now();
    if (after - before > SLOW_YIELD) {
        /* Each yield now costs another program's whole time slice, while a wake-up preempts it. */
        if (after - idle->last_slow_yield < SLOW_YIELD_MEMORY)
            idle->crowded_until = after + CROWDED_TIME;
        idle->last_slow_yield = after;
    }
    return true;
}
