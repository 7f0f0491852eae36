#pragma once

#include <stdint.h>

/* The seed of a ballast page's contents, after `writes` passes have written it. */
static inline uint64_t ballast_seed(uint64_t page, uint64_t writes)
{
    return writes ? writes << 40 | page : 0;
}
