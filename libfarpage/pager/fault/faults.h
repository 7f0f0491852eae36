#pragma once

#include "pager/fault/fetcher.h"

/*
 * Serves those of a space's faults that can be served now, and returns how many. The rest wait for
 * room, for the agent or for the layout to settle.
 */
size_t faults_serve(struct fetcher *fetcher, struct space *space);

/* Gives zeros for the pages of `range` that have never been touched. False: try again later. */
bool faults_fill(struct fetcher *fetcher, struct space *space, struct range range);
