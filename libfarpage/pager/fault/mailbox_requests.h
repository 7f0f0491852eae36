#pragma once

#include "pager/fault/fetcher.h"

bool calls_is_doorbell(const struct space *space, uint64_t address);

/* Answers the call in the mailbox, if any. False: try again later. It needs the space's lock. */
bool calls_answer(struct fetcher *fetcher, struct space *space);
