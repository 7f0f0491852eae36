#pragma once

/* Incompressible page contents that a test program can check without keeping a copy. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline uint64_t pattern_random(uint64_t *state)
{
    uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

/* `bytes` is a multiple of 8. Seed 0 stands for zeros. */
static inline void pattern_fill(void *memory, size_t bytes, uint64_t seed)
{
    uint64_t *words = memory;
    uint64_t state = seed;
    state = pattern_random(&state);
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = seed ? pattern_random(&state) : 0;
}

static inline bool pattern_holds(const void *memory, size_t bytes, uint64_t seed)
{
    const volatile uint64_t *words = memory;
    uint64_t state = seed;
    state = pattern_random(&state);
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        if (words[i] != (seed ? pattern_random(&state) : 0))
            return false;
    return true;
}
