#pragma once

#include <math.h>
#include <stdint.h>

/* SplitMix64's output function: consecutive values give unrelated, incompressible ones. */
static inline uint64_t splitmix64(uint64_t value)
{
    value = (value + 1) * UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

/* A fixed shuffle of the numbers below `count`, with no table. */
static inline uint64_t permute(uint64_t index, uint64_t count)
{
    int bits = 64 - __builtin_clzll((count - 1) | 1);
    uint64_t mask = UINT64_MAX >> (64 - bits);
    /* Each round permutes the numbers up to `mask`, so the walk comes back below `count`. */
    do {
        for (uint64_t round = 0; round < 3; round++) {
            index = (index * (splitmix64(round) | 1) + round + 1) & mask;
            index ^= index >> (bits / 2 + 1);
        }
    } while (index >= count);
    return index;
}

/* The same seed gives the same draws. */
struct rng {
    uint64_t state;
};

static inline struct rng rng_from(uint64_t seed)
{
    return (struct rng){splitmix64(seed)};
}

static inline uint64_t rng_below(struct rng *rng, uint64_t bound)
{
    return splitmix64(rng->state++) % bound;
}

/* Above 0 and below 1. */
static inline double rng_uniform(struct rng *rng)
{
    return ((double)(splitmix64(rng->state++) >> 12) + 0.5) * 0x1p-52;
}

/* With a mean of 1. */
static inline double rng_exponential(struct rng *rng)
{
    return -log(rng_uniform(rng));
}
