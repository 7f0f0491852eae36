#pragma once

#include "attach/agent/orders.h"

/* The agent's calls that move pages between the program's memory and staging. */

/*
 * Calls `step` under the move lock, and again while it gives -EAGAIN, until `yields` has counted
 * too many tries: the pager reads an event within microseconds, and otherwise can ask again.
 */
int64_t moves_under_lock(struct mailbox *mailbox, int64_t (*step)(void *), void *context,
                         uint32_t *yields);

bool moves_is_present(uint64_t address);

/* Wakes nobody. Returns the pages moved, or -errno if there were none. */
int64_t moves_move(int uffd, uint64_t from, uint64_t to, uint32_t count);

/* Sets markers. False if an event is pending, so that a remap may have left them behind. */
bool moves_mark(const struct agent_handles *handles, struct range range);

/* Frees pages of staging. */
void moves_free(const struct agent_handles *handles, uint32_t first, uint32_t count);
