#pragma once

#include "pager/space/pager_state.h"

/*
 * The thread that keeps the job within its budget, ahead of need: it arms processes, orders
 * evictions, writes cold pages back, and clears away processes that have ended.
 */
struct reclaimer;

int reclaimer_open(struct pager *pager, struct reclaimer **reclaimer, struct error *error);
void reclaimer_start(struct reclaimer *reclaimer);
void reclaimer_close(struct reclaimer *reclaimer); /* After the pager's `closing` is set. */
uint64_t reclaimer_footprint(const struct reclaimer *reclaimer);

/* Listens to an attached space's agent. */
void reclaimer_watch(struct reclaimer *reclaimer, struct space *space);

void reclaimer_wake(struct reclaimer *reclaimer);

/* Cheap enough for every fault. */
void reclaimer_wake_if_short(struct reclaimer *reclaimer);
