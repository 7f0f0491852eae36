#pragma once

#include "contract/raw.h"

#include <linux/mempolicy.h>
#include <stdbool.h>

enum {
    PLACEMENT_NODES = 64
};

/* Where new pages are to lie, as for set_mempolicy(). No nodes: the machine leaves no choice. */
struct placement {
    uint64_t nodes;
    int32_t mode;
};

/* Makes it the calling thread's policy, unless `*current` shows that it is. */
static inline void placement_adopt(struct placement *current, struct placement wanted)
{
    if (wanted.nodes == current->nodes && wanted.mode == current->mode)
        return;
    *current = wanted;
    if (raw_syscall(SYS_set_mempolicy, wanted.mode, &wanted.nodes, PLACEMENT_NODES + 1) < 0)
        raw_syscall(SYS_set_mempolicy, MPOL_DEFAULT);
}
