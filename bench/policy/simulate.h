#pragma once

#include "replay/model.h"

/* Touches of pages numbered below `pages`, which all start far. Misses count from `warm_up` on. */
struct reference_string {
    uint32_t *touches;
    size_t count;
    size_t warm_up;
    uint32_t pages;
};

/* Drives the pager's own policies, which see only faults. A fetch takes no time. */
struct model_counts simulate_pager(const struct reference_string *references, uint64_t capacity,
                                   uint32_t window);

/* The misses of Belady's policy, which knows the future, and which no other can beat. */
uint64_t simulate_optimum(const struct reference_string *references, uint64_t capacity);
