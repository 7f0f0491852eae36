#pragma once

#include "contract/mailbox.h"

/* What the agent works with. `pagemap` is negative if the process may not open its own. */
struct agent_handles {
    struct agent_area *agent_area;
    int uffd;
    int pagemap;
    struct placement *placement; /* Its thread's. */
};

/* Carries out the order in the mailbox, on the agent's thread. */
void orders_carry_out(const struct agent_handles *handles);

/* `listener` runs on the agent's thread, before any page leaves. */
void orders_listen_for_arming(void (*listener)(void));

/* See ORDER_FENCE. Any thread may call it. */
void orders_fence(struct range range);

/* Advises every mapping in `range` that will take it. Any thread may call it. */
void orders_advise(struct range range, int advice);

int orders_register(int uffd, const void *memory, uint64_t bytes, uint64_t mode);
