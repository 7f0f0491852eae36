#pragma once

#include "pager/page_queue.h"

/*
 * Which page leaves next. The kernel shows no accessed bits, so recency comes from faults alone:
 * pages leave in the order that they came, and one that is soon wanted again earns further laps.
 */

/* The clock ticks once for this many pages that become resident. */
enum {
    PAGES_PER_TICK = 256
};

static inline uint32_t ticks_since(uint32_t then, uint32_t now)
{
    return (now - then) & MARK_MASK;
}

/* A fault wants this page, which is INACTIVE or FAR. `capacity` is the budget in pages. */
void replacement_note_refault(struct page *page, uint32_t now, uint64_t capacity);

/* It has crossed the inactive list untouched. */
void replacement_note_cold(struct page *page);

/* Takes the next victim off the resident queue. NULL if there is none. */
struct page *replacement_pick(struct page_queue *resident, uint32_t now, uint64_t *address);
