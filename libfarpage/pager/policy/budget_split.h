#pragma once

#include "contract/mailbox.h"

/* How the pager divides a budget. All is in pages. Replays divide theirs by the same rules. */

enum {
    WINDOWS_IN_FLIGHT = 6, /* The prefetch requests that a handler can have out. */
    LONGEST_FILL = 128,    /* The first touches that are served at once. */
    SMALLEST_ORDER = 64,
    BUDGET_PER_ORDER = 64,
    BUDGET_PER_FREE_RESERVE = 32,
    LARGEST_FREE_RESERVE = 16 * ORDER_PAGES,
};

/* Evicted at a time. */
static inline uint32_t order_pages_for(uint64_t budget)
{
    return (uint32_t)min_u64(max_u64(budget / BUDGET_PER_ORDER, SMALLEST_ORDER), ORDER_PAGES);
}

/* The room that is kept free, to absorb bursts. */
static inline uint64_t free_reserve_for(uint64_t budget)
{
    return min_u64(budget / BUDGET_PER_FREE_RESERVE, LARGEST_FREE_RESERVE);
}

/* Where the fetches of all handlers land. A window of 1 is no prefetch. */
static inline uint64_t landing_pages_for(uint64_t handlers, uint64_t queue_depth, uint64_t window)
{
    return handlers * (queue_depth + (window > 1 ? WINDOWS_IN_FLIGHT * window : 0));
}
