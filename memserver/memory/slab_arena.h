#pragma once

#include "base/mutex.h"
#include "base/units.h"

#define SLAB_BYTES (4 * MIB)

/* The address space of all of a server's slabs. Those in the slab arena hold no memory. */
struct slab_arena {
    struct mutex lock;
    uint8_t **spare;
    uint64_t spare_count;
};

/* A slab arena lasts as long as its process. */
int slab_arena_init(struct slab_arena *arena, uint64_t slabs);

/* A slab of zeros, every page of it present. The caller knows that one is left. */
uint8_t *slab_arena_take(struct slab_arena *arena);
void slab_arena_put_back(struct slab_arena *arena, uint8_t *slab);
