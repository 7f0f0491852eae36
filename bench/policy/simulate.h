#pragma once

#include <stddef.h>
#include <stdint.h>

/* Touches of pages numbered below `pages`, which all start far. Misses count from `warm_up` on. */
struct reference_string {
    uint32_t *touches;
    size_t count;
    size_t warm_up;
    uint32_t pages;
};

/* The misses of Belady's policy, which knows the future, and which no other can beat. */
uint64_t simulate_optimum(const struct reference_string *references, uint64_t capacity);
