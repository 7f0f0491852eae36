#pragma once

#include "contract/mailbox.h"

/* Carries out the order in the mailbox, on the agent's thread. */
void orders_carry_out(struct window *window, int uffd);

/* See ORDER_FENCE. Any thread may call it. */
void orders_fence(struct range range);

int orders_register(int uffd, const void *memory, uint64_t bytes, uint64_t mode);
