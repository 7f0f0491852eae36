#pragma once

#include <stdint.h>
#include <stdlib.h>

enum {
    PROPERTY_ROUNDS = 2000
};

/* Every run draws the same values, so a failure repeats. */
struct seeded {
    unsigned short state[3];
};

static inline uint64_t seeded_below(struct seeded *seeded, uint64_t bound)
{
    uint64_t high = (uint32_t)jrand48(seeded->state);
    return (high << 32 | (uint32_t)jrand48(seeded->state)) % bound;
}

#define SEEDED_PICK(seeded, array) ((array)[seeded_below(seeded, sizeof(array) / sizeof *(array))])
