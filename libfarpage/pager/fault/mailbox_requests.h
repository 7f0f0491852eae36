#pragma once

#include "pager/fault/fetcher.h"

bool mailbox_requests_is_doorbell(const struct space *space, uint64_t address);

/* Answers the request in the mailbox, if any. False: try again later. */
bool mailbox_requests_answer(struct fetcher *fetcher, struct space *space);
