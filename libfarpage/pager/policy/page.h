#pragma once

#include "store/store.h"

#include <stdbool.h>
#include <stdint.h>

enum page_state {
    PAGE_UNTOUCHED, /* A fault gets zeros. */
    PAGE_RESIDENT,  /* In the process, and in line for eviction. */
    PAGE_KEPT,      /* In the process, and cannot leave for now. */
    PAGE_LEAVING,   /* The agent has been told to take it out. */
    PAGE_INACTIVE,  /* In a frame of the pager, from where a touch rescues it. */
    PAGE_FAR,       /* Only in the store. */
    PAGE_FETCHING,  /* On its way back. */
    PAGE_STATES,
};

enum {
    MARK_BITS = 20,
    MARK_MASK = (1 << MARK_BITS) - 1
};

/* Why a page is never evicted. */
enum {
    PIN_NEEDED = 1, /* The kernel uses it where no fault can be served. */
    PIN_HINTED = 2, /* A hint has asked, and another may take that back. */
};

/*
 * `slot` holds a reference. A FAR or FETCHING page always has one. In the other states it is an
 * older copy, which spares a write if the page turns out unchanged.
 *
 * `mark` is, by state: RESIDENT, KEPT and FAR, the clock when it became so; LEAVING, its index in
 * the order; INACTIVE, its frame; FETCHING, its fetch.
 */
struct page {
    slot_id slot;
    uint32_t state : 3;
    uint32_t pinned : 2;
    uint32_t use_once : 1; /* This and the next two are the replacement policy's. */
    uint32_t heat : 2;
    uint32_t chances : 4;
    uint32_t mark : MARK_BITS;
};

/* Any page can be discarded. A forked child's pages start out in the state of the parent's. */
static inline bool page_move_is_legal(enum page_state from, enum page_state to)
{
#define TO(state) (1U << PAGE_##state)
    static const uint32_t moves[PAGE_STATES] = {
        [PAGE_UNTOUCHED] = TO(RESIDENT) | TO(KEPT) | TO(INACTIVE) | TO(FAR),
        [PAGE_RESIDENT] = TO(RESIDENT) | TO(KEPT) | TO(LEAVING),
        [PAGE_KEPT] = TO(RESIDENT) | TO(LEAVING),
        [PAGE_LEAVING] = TO(RESIDENT) | TO(KEPT) | TO(INACTIVE),
        [PAGE_INACTIVE] = TO(RESIDENT) | TO(KEPT) | TO(FAR),
        [PAGE_FAR] = TO(FETCHING),
        [PAGE_FETCHING] = TO(RESIDENT) | TO(KEPT) | TO(FAR),
    };
    return (moves[from] | TO(UNTOUCHED)) >> to & 1;
#undef TO
}

static inline const char *page_state_name(enum page_state state)
{
    static const char *const names[PAGE_STATES] = {"untouched", "resident", "kept",    "leaving",
                                                   "inactive",  "far",      "fetching"};
    return names[state];
}

/* Whether it takes, or is about to take, a page of the process's memory. */
static inline bool page_state_is_charged(enum page_state state)
{
    return state != PAGE_UNTOUCHED && state != PAGE_INACTIVE && state != PAGE_FAR;
}

/* Whether its only copy is outside the process, or may be. */
static inline bool page_state_is_away(enum page_state state)
{
    return state >= PAGE_LEAVING;
}
