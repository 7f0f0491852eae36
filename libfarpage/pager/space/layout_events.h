#pragma once

#include "pager/space/space.h"

/* Follows what a process does to its mappings. */

struct remap_event {
    struct range from;
    uint64_t to;
};

/* The remaps that were under way while a process forked. */
struct late_remaps {
    struct remap_event *events;
    size_t count;
};

/* Reads the descriptor: applies its events, and adds its faults to the space's. Returns how many
 * messages there were. Sets `unread` if it must be called again. */
size_t layout_read(struct space *space, size_t most);

/* True if no event is pending, in which case the table and the ranges are up to date. */
bool layout_settle(struct space *space);

/* Something has waited since `since`. If pending events are why, the hooks are told to pause. */
void layout_note_waiting(struct space *space, uint64_t since);

/*
 * shmat(SHM_REMAP) replaces a mapping without any event. This forgets whatever in `range` is no
 * longer the pager's. False if it cannot tell yet, because events are pending.
 */
bool layout_forget_foreign(struct space *space, struct range range);

/*
 * Guards raise no event either, and the foreign mapping may be gone again. This forgets the pages
 * in `range` that are away and have lost their markers. INSTALL_DONE: there was none.
 * INSTALL_LATER: it cannot tell yet. No remap may be held.
 */
enum install_outcome layout_forget_unmarked(struct space *space, struct range range);

/* The process has gone: lets go of all its pages. */
void layout_clear(struct space *space);
