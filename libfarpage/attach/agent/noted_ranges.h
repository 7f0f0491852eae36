#pragma once

#include "contract/mailbox.h"

/*
 * The ranges that will be paged once the process is armed. Calls that no hook sees make them
 * stale, so the pager holds them against the kernel's mappings.
 *
 * They have a lock of their own, because the agent hands them over while a thread with the
 * attachment's lock waits for that. Call these with all signals blocked.
 */

/* Each returns false, and does nothing, once the notes have been handed over. */
bool notes_add(struct range range, struct range now_writable); /* Either may be empty. */
bool notes_pin(struct range range);
bool notes_remove(struct range range, bool *had_start);

struct notes_extent {
    uint64_t writable_bytes;
    bool is_full;
    bool handed_over;
};
struct notes_extent notes_extent(void);

/* ORDER_LIST. It gives no range once none is left. */
void notes_hand_over(struct order *order);

/* In a forked child that starts afresh. */
void notes_clear(void);
