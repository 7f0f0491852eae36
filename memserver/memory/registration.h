#pragma once

#include "memory/slab_allocator.h"

#include <infiniband/verbs.h>

/* Lets the queue pairs of one protection domain read and write a slab. NULL: it is refused. */
struct ibv_mr *registration_begin(struct ibv_pd *domain, uint8_t *slab);
void registration_end(struct ibv_mr *region);

/*
 * Decides whether the slab allocator's slabs are all registered when they are lent, or on demand,
 * and sets up its cache for that. `device_regions` is the most that any card takes. False: none may
 * be.
 */
bool registration_plan(struct slab_allocator *allocator, uint64_t device_regions);

/*
 * The cache for sessions on this device, or NULL if all their slabs are registered. A card that
 * takes too few regions gets its own, and so does not slow the others down. For one thread only.
 */
struct handle_cache *registration_cache_for(struct slab_allocator *allocator,
                                            struct ibv_context *device);
