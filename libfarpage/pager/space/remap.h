#pragma once

#include "pager/space/space.h"

/*
 * The kernel changes a layout first and queues the event afterwards, so the events of two threads
 * can arrive in the wrong order: the unmap of an old mapping may follow the remap that reused its
 * address. Remapped pages are therefore held aside, and no fault is served, until no event is
 * pending. Meanwhile each event is judged: is it about the old mapping there, or the new one?
 */

/* Call before reading each event while remaps are held, when it is known to be queued. */
void remap_probe(struct space *space);

/* Whether a held remap has landed on displaced pages, which are then forgotten. */
bool remap_covers_displaced(const struct space *space);

/*
 * Linux 6.12, unlike 7.3, reports the old length for a mapping that shrinks as it moves. This
 * corrects it where the excess would land on other pages.
 */
struct range remap_true_source(const struct space *space, struct range from, uint64_t to);

/* True if an event about the destination's old mapping is still to come. */
bool remap_hold(struct space *space, struct range from, uint64_t reported_end, uint64_t to);

/*
 * Call it after that. False if no thread is left to send the event: the old mapping went without
 * one, as by SHM_REMAP, and is forgotten when the remap ends.
 */
bool remap_count_callers(struct space *space);

/* A remap ends by unmapping its source, which is dealt with. Returns what else is unmapped. */
struct range remap_take_own_unmap(struct space *space, struct range unmapped);

/* Call these before the table forgets `range`. */
void remap_apply_unmap(struct space *space, struct range range);
void remap_apply_remove(struct space *space, struct range range);

/* No event is pending. */
void remap_settle(struct space *space);

/* Moves the pages of `range` to the same offsets from `to`, in a table that has none there. */
void remap_transfer(struct space *space, struct page_table *source, struct range range,
                    struct page_table *destination, uint64_t to);
