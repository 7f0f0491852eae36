#pragma once

#include "pager/space.h"

/*
 * A process that fits the budget is registered only for events, so its faults stay in the kernel
 * and keep their huge pages. It is armed when the job nears its budget. These need its lock.
 */

bool arming_is_possible(const struct space *space);
void arming_begin(struct space *space);

/* Takes the next step, if the layout has settled. Call it until the phase is PHASE_ARMED. */
void arming_advance(struct space *space);

/* Puts the pages that the process already has in `range` in line for eviction. */
void arming_adopt(struct space *space, struct range range);
