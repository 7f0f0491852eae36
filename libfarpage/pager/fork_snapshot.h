#pragma once

#include "pager/space/layout_events.h"

/* A fork in progress. One thread drives it through these steps, and may block in them. */
struct snapshot {
    struct space *parent;
    struct space *child;
    struct range_set fenced; /* What the process must open to its child, and fence again after. */
    bool thawed;
    bool disturbed; /* Other threads were changing the layout meanwhile. */
    struct late_remaps late;
    struct range_set known; /* The parent's ranges at the freeze. */
    /* What had no entry in the parent at the thaw, since before the clone or after it. */
    struct range_set emptied;
};

/* Fails if the fork could not be followed safely. */
int snapshot_check(const struct space *parent, struct error *error);

/* Makes room for the child, freezes the parent and copies its table. It takes over the reference
 * to `parent`. End it even if this fails. */
int snapshot_take(struct snapshot *snapshot, struct space *parent, struct space *child);

/* The clone has happened, or has failed. */
void snapshot_thaw(struct snapshot *snapshot);

/* Registers the memory of the child, whose `process` has been filled in. */
int snapshot_hand_over(struct snapshot *snapshot, struct error *error);

/* The child's space, if there is one, stays the caller's. */
void snapshot_end(struct snapshot *snapshot);
