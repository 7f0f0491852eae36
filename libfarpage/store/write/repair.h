#pragma once

#include "store/stripe/store_private.h"

/*
 * Finds the stripes that need rewriting: those with fewer chunks on servers than they could now
 * have, with wrong bytes, or with a chunk on a server that is to be left. It is the writer's.
 */
struct repair {
    struct store *store;
    struct pool_view view;
    uint32_t cursor;
    uint32_t highest; /* When the round began. */
    uint32_t stripes_to_check;
    bool has_skipped; /* A stripe that lacks a chunk, and must for now. */

    uint64_t began_at; /* 0 while all is well. */
    uint64_t pages_before;
    uint64_t reported_gone;
    bool has_warned_of_no_spare;
};

void repair_init(struct repair *repair, struct store *store);

/* Takes a new look at the pool. If that has changed, every stripe is checked again. */
void repair_look(struct repair *repair);

/* For a stripe that has just been written. */
void repair_check(struct repair *repair, const struct stripe *stripe);

bool repair_is_leaving(const struct repair *repair, const struct stripe *stripe);

/* Whether enough of its chunks are on servers that are up. */
bool repair_can_read(const struct repair *repair, const struct stripe *stripe);

/* Checks a bounded number of stripes. Pins and returns one to rewrite, or 0. */
uint32_t repair_next(struct repair *repair);
void repair_start_over(struct repair *repair);
