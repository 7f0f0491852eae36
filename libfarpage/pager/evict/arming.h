#pragma once

#include "pager/kernel/mappings.h"
#include "pager/space/space.h"

/*
 * A process that fits the budget has no registered range, so its faults stay in the kernel and keep
 * their huge pages. It is armed when the job nears its budget.
 */

/* Charges an unarmed process for its writable pages and a few ahead, or begins to arm it. */
void arming_charge(struct space *space);

/* Takes back what an unarmed process has been charged for and no longer has. */
void arming_trim(struct space *space);

bool arming_is_possible(const struct space *space);
bool arming_is_under_way(const struct space *space);

#define ARMED_FOR_BUDGET "the job nears its budget"
void arming_begin(struct space *space, const char *why);

/* Takes the next step, if the agent and the layout allow. Call it until the space is armed. */
void arming_advance(struct space *space);

/* Never evicts the pages of `range`. False while the agent may have one of them. */
bool arming_pin(struct space *space, struct range range, uint32_t why);

/* Adds what must be opened to a child: all but what the program itself keeps from its children. */
void arming_find_fenced(struct space *space, const struct mappings *mappings,
                        struct range_set *fenced);

/* Ends eviction for good, and has the fence taken down. */
void arming_give_up(struct space *space);
