#pragma once

#include "pager/policy/page_table.h"

/*
 * An event may name addresses that an earlier remap, not yet reported, has left: a neighbour grows
 * over them without an event, and is then trimmed, discarded or moved. So whatever an event takes
 * from an address is remembered there until no event is pending. A remap takes such copies along,
 * and the markers at its destination show whether the pages really came with it.
 */
struct displaced {
    struct page_table pages; /* Those that were away. They are in no count or queue. */
    struct range_set ranges; /* Where they lie. */
    struct range_set doubted;
    bool has_leaving; /* Some are in the agent's order, which must therefore not end. */
};

struct space;

/* Call it before an event takes `range` from the space's table or from a held one. */
void displaced_keep(struct space *space, const struct page_table *table, struct range range);

/* The event may have been about another mapping, so that the pages are still there. */
void displaced_doubt(struct space *space, struct range range);

/* Call it before the remap's own pages are kept. True if it lands on some. */
bool displaced_follow_remap(struct space *space, struct range from, uint64_t to);

/* The table's pages in `from` may have gone with a remap, or may belong to an older mapping. */
void displaced_follow_table(struct space *space, struct range from, uint64_t to);

/*
 * No event is pending, and no remap is held. Puts back those that have a marker, and forgets the
 * rest. False if the layout has changed again, so that markers cannot tell.
 */
bool displaced_settle(struct space *space);

void displaced_clear(struct space *space);

__attribute__((noreturn)) void stop_in_doubt(const struct space *space);
