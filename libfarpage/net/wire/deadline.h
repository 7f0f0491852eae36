#pragma once

#include "base/clock.h"

#include <stdint.h>

/* A time limit shared by several steps. It stands still while the job is suspended. */
struct deadline {
    struct patience patience;
    uint64_t limit;
    int alarm; /* A descriptor that cancels waits while it is readable, or -1. */
};

struct deadline deadline_after(uint64_t limit);
struct deadline deadline_on_alarm(int alarm);
uint64_t deadline_remaining(struct deadline *deadline);

/* Counts the time spent under `step`, a shorter deadline made from what remained of this one. */
void deadline_charge(struct deadline *deadline, const struct deadline *step);

/* Waits for poll(2) `events`, or gives -ETIMEDOUT or -ECANCELED. A NULL deadline never passes. */
int deadline_poll(struct deadline *deadline, int descriptor, short events);
