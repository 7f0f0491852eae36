#pragma once

#include "base/units.h"
#include "pattern.h"

/* What `crasher` keeps in memory, and `read-core` looks for. */
#define FILLING_BYTES (32 * MIB)
#define FILLING_PAGES (FILLING_BYTES / PAGE_BYTES)

static inline uint64_t filling_seed(uint64_t page)
{
    return page + 1;
}
