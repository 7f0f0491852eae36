#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * How a thread waits for its next request. Waking a sleeping thread on another core costs several
 * times what a fault does, so it polls briefly first, unless that would take a core from others.
 * One per thread, zero-initialised.
 */
struct idle {
    uint64_t last_work;
    uint64_t last_slow_yield;
    uint64_t crowded_until;
};

void idle_note_work(struct idle *idle);

/* Call when there was nothing to do. True: it has yielded, look again. False: go to sleep. */
bool idle_keep_polling(struct idle *idle);
