#pragma once

#include "../workload/splitmix.h"

#include <math.h>

enum {
    REQUESTS_PER_SLOW_ONE = 100
};

/* The same seed gives the same draws, so both kinds of queue meet the same requests. */
struct draws {
    uint64_t position;
};

static inline struct draws draws_from(uint64_t seed)
{
    return (struct draws){scramble(seed)};
}

static inline uint64_t draw_below(struct draws *draws, uint64_t bound)
{
    return scramble(draws->position++) % bound;
}

/* Above 0 and below 1. */
static inline double draw_uniform(struct draws *draws)
{
    return ldexp((double)(scramble(draws->position++) >> 12) + 0.5, -52);
}

/* With a mean of 1. */
static inline double draw_exponential(struct draws *draws)
{
    return -log(draw_uniform(draws));
}
