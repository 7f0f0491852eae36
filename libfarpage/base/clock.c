#include "base/clock.h"

#include "base/units.h"

uint64_t clock_read(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

struct timespec clock_timespec(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}

void clock_sleep(uint64_t duration)
{
    struct timespec span = clock_timespec(duration);
    nanosleep(&span, NULL);
}

void patience_reset(struct patience *patience)
{
    *patience = (struct patience){.checked_at = clock_now()};
}

bool patience_exhausted(struct patience *patience, uint64_t limit)
{
    uint64_t now = clock_now();
    patience->waited += min_u64(now - patience->checked_at, 5 * MILLISECOND * PATIENCE_TICK_MS);
    patience->checked_at = now;
    return patience->waited >= limit;
}
