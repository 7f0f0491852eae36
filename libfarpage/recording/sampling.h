#pragma once

#include "recording/event.h"

#include <stdbool.h>

/*
 * A long trace keeps the touches of only some chunks of the address space, and is replayed with a
 * budget that is smaller by as much. At level N, one chunk is kept of every 2^N neighbours. It is
 * kept at all lower levels too, so what was written before a level rose can be thinned to match.
 */

bool sampling_keeps(unsigned level, uint64_t page);

/* The kept pages below this one. Numbering them so closes up the gaps, and a scan stays a scan. */
uint64_t sampling_count_below(unsigned level, uint64_t page);

/* The next part of `*rest` that is kept, in pieces of at most MOST_PAGES_IN_EVENT touches. */
bool sampling_next(unsigned level, struct event *rest, struct event *part);
