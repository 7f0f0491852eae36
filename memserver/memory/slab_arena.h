#pragma once

#include "base/units.h"

#include <pthread.h>

#define SLAB_BYTES (4 * MIB)

/* The address space of all of a server's slabs. Those on the shelf hold no memory. */
struct shelf {
    pthread_mutex_t lock;
    uint8_t **spare;
    uint64_t spare_count;
};

/* A shelf lasts as long as its process. */
int shelf_init(struct shelf *shelf, uint64_t slabs);

/* A slab of zeros, every page of it present. The caller knows that one is left. */
uint8_t *shelf_take(struct shelf *shelf);
void shelf_put_back(struct shelf *shelf, uint8_t *slab);
