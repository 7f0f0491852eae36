#pragma once

#include "base/units.h"

#include <stdbool.h>

/* Jobs report their hits four times a second, so a shorter memory would favour misses. */
#define HEAT_HALF_LIFE (2 * SECOND)

/* Chance alone must not make one slab of an evenly used set look hotter than another. */
enum {
    HEAT_MARGIN = 16
};

/* A count of recent transfers. All slabs cool at the same moments, so that they compare. */
struct heat {
    uint64_t transfers;
    uint64_t period;
};

static inline uint64_t heat_at(struct heat heat, uint64_t now)
{
    uint64_t halvings = now / HEAT_HALF_LIFE - heat.period;
    return halvings < 64 ? heat.transfers >> halvings : 0;
}

static inline void heat_add(struct heat *heat, uint64_t transfers, uint64_t now)
{
    *heat = (struct heat){heat_at(*heat, now) + transfers, now / HEAT_HALF_LIFE};
}

static inline bool heat_displaces(struct heat candidate, struct heat holder, uint64_t now)
{
    return heat_at(candidate, now) >= 2 * heat_at(holder, now) + HEAT_MARGIN;
}
