#pragma once

#include "base/mutex.h"
#include "base/units.h"
#include "memory/handle_cache.h"
#include "net/wire/wire.h"

#define SLAB_BYTES (4 * MIB)

/* The memory that the server may lend. `borrower` is a name for the log. */
struct slab_allocator {
    uint64_t capacity;
    uint64_t quota;              /* For each job. 0: none. */
    uint64_t registered_memory;  /* As asked for, or 0. */
    struct handle_cache handles; /* With a limit of 0, slabs are registered while they are lent. */
    struct mutex lock;
    uint64_t lent;
    uint8_t **slabs; /* From `lent / SLAB_BYTES` on, the free ones. They hold no memory. */
    enum wire_health health;
    bool stopping;
};

/* Its addresses stay reserved for as long as the process lasts. */
int slab_allocator_init(struct slab_allocator *allocator, uint64_t capacity);

/* A slab of zeros, every page of it present. */
enum wire_status slab_allocator_lend(struct slab_allocator *allocator, const char *borrower,
                                     uint8_t **memory);
void slab_allocator_take_back(struct slab_allocator *allocator, const char *borrower,
                              uint8_t *memory);

/* A draining allocator lends until it is first empty, and then no more. False: it already was. */
bool slab_allocator_drain(struct slab_allocator *allocator, bool to_stop);
enum wire_status slab_allocator_cancel_drain(struct slab_allocator *allocator);

/* All but the counts of jobs. */
struct wire_server_usage slab_allocator_usage(struct slab_allocator *allocator);
