#pragma once

#include "pager/space/space.h"

/* Takes pages out of a process, by orders to its agent. */

/* For the order in the mailbox. Call the second now and then, in case its message was not sent. */
void eviction_send_order(struct space *space, enum order_kind kind);
void eviction_remind(struct space *space);
void eviction_end_order(struct space *space);

bool eviction_can_order(const struct space *space, uint64_t now);

/* True if something must come before more pages are taken. It sends the order for that. */
bool eviction_prepare(struct space *space);

/* Sends an order for the coldest pages. */
void eviction_start(struct space *space);

/* Sends one for the lowest pages of `*rest`, which it shortens. False if none is left. */
bool eviction_start_within(struct space *space, struct range *rest);

enum copying {
    COPY_LOCKED,
    /* Drops the lock while it copies. Only for the reclaimer, which alone sends the next order. */
    COPY_UNLOCKED,
};

/* Takes in a finished order. False if there is none, or too few frames are free for it. */
bool eviction_collect(struct space *space, enum copying copying);

/* Whether a finished order cannot be collected until more pages have been written back. */
bool eviction_awaits_frames(const struct space *space);

/* Whether pages that could not leave are due another try, which eviction_start() gives them. */
bool eviction_has_retries(struct space *space, uint64_t now);
