#pragma once

#include "pager/space/pager_state.h"

/* For the reclaimer: gives the local tier its share of the budget, and charges what it takes. */
void pager_share_budget(struct pager *pager);

/*
 * For the reclaimer, between batches. Once the embedded store is at a resource limit, the job keeps
 * its pages, as it would without farpage.
 */
void pager_follow_limits(struct pager *pager);
