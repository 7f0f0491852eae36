#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* All times are monotonic nanoseconds. */
uint64_t clock_now(void);
void clock_sleep(uint64_t duration);
struct timespec clock_timespec(uint64_t time);
/* For another clock than the monotonic one. 0 if it cannot be read. */
uint64_t clock_read(clockid_t clock);

/*
 * How long something has been waited for. Time during which the waiter itself did not run (a
 * suspended job) is not held against the other side, so check at least every PATIENCE_TICK_MS.
 */
struct patience {
    uint64_t checked_at;
    uint64_t waited;
};

enum {
    PATIENCE_TICK_MS = 100
};

void patience_reset(struct patience *patience);
bool patience_exhausted(struct patience *patience, uint64_t limit);
