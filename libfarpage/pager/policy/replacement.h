#pragma once

#include "pager/policy/page_queue.h"

/*
 * Which page leaves next. The kernel shows no accessed bits, so recency comes from faults alone:
 * pages leave in the order that they came, and one that is soon wanted again earns second chances.
 * What a scan brings in has a short queue of its own, so that it does not flush the rest.
 */
struct replacement {
    struct page_queue active;
    struct page_queue use_once;
};

/* The clock ticks once for this many pages that become resident. */
enum {
    PAGES_PER_TICK = 256
};

/* The time and the budget, in pages, by which the policy judges. */
struct policy_clock {
    uint32_t now;
    uint64_t capacity;
};

/* How much of a budget is for the inactive list. */
uint32_t replacement_inactive_pages(uint64_t capacity);

/* An INACTIVE or FAR page is wanted back. `in_stream`: it is fetched with its neighbours. */
void replacement_note_return(struct page *page, struct policy_clock policy_clock, bool in_stream);

/* Where a RESIDENT page belongs. */
static inline struct page_queue *replacement_queue(struct replacement *replacement,
                                                   const struct page *page)
{
    return page->use_once ? &replacement->use_once : &replacement->active;
}

/* How readily this process gives up its next victim, beside others. -1: it has none. */
int64_t replacement_coldness(struct replacement *replacement, struct policy_clock policy_clock);

/* Takes the next victim out. NULL if there is none, or none was found soon: then ask again. */
struct page *replacement_pick(struct replacement *replacement, struct policy_clock policy_clock,
                              uint64_t *address);
