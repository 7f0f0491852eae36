#include "memory/slab_allocator.h"

#include "base/log.h"

#include <inttypes.h>

int slab_allocator_init(struct slab_allocator *allocator, uint64_t capacity)
{
    *allocator = (struct slab_allocator){.capacity = capacity - capacity % SLAB_BYTES};
    mutex_init(&allocator->lock, RANK_SLAB_ALLOCATOR);
    return slab_arena_init(&allocator->slab_arena, capacity / SLAB_BYTES);
}

/* The total is logged under the lock, so that the last line always tells the present. */
enum wire_status slab_allocator_lend(struct slab_allocator *allocator, const char *borrower,
                                     uint8_t **memory)
{
    mutex_lock(&allocator->lock);
    enum wire_status status = allocator->lent < allocator->capacity ? WIRE_OK : WIRE_FULL;
    if (allocator->health == WIRE_HEALTH_DRAINED)
        status = WIRE_DRAINED;
    if (status == WIRE_OK) {
        allocator->lent += SLAB_BYTES;
        log_line(LOG_DEBUG, "lent a slab to %s; %" PRIu64 " bytes now lent", borrower,
                 allocator->lent);
    }
    mutex_unlock(&allocator->lock);
    if (status == WIRE_OK)
        *memory = slab_arena_take(&allocator->slab_arena);
    return status;
}

static void close_if_drained(struct slab_allocator *allocator)
{
    if (allocator->health == WIRE_HEALTH_DRAINING && allocator->lent == 0) {
        allocator->health = WIRE_HEALTH_DRAINED;
        log_line(LOG_INFO, "drained: nothing is lent");
    }
}

void slab_allocator_take_back(struct slab_allocator *allocator, const char *borrower,
                              uint8_t *memory)
{
    /* It counts as lent until it is in the slab arena, so a borrower always finds one there. */
    slab_arena_put_back(&allocator->slab_arena, memory);
    SCOPED_MUTEX(&allocator->lock);
    allocator->lent -= SLAB_BYTES;
    log_line(LOG_DEBUG, "took back a slab from %s; %" PRIu64 " bytes now lent", borrower,
             allocator->lent);
    close_if_drained(allocator);
}

bool slab_allocator_drain(struct slab_allocator *allocator, bool to_stop)
{
    SCOPED_MUTEX(&allocator->lock);
    bool begins = allocator->health == WIRE_HEALTH_UP;
    allocator->stopping |= to_stop;
    if (begins) {
        allocator->health = WIRE_HEALTH_DRAINING;
        log_line(LOG_INFO, "draining");
        close_if_drained(allocator);
    }
    return begins;
}

enum wire_status slab_allocator_cancel_drain(struct slab_allocator *allocator)
{
    SCOPED_MUTEX(&allocator->lock);
    enum wire_status status = allocator->health == WIRE_HEALTH_UP ? WIRE_UNCHANGED : WIRE_OK;
    if (allocator->stopping)
        status = WIRE_STOPPING;
    if (status == WIRE_OK) {
        allocator->health = WIRE_HEALTH_UP;
        log_line(LOG_INFO, "the drain is cancelled");
    }
    return status;
}

struct wire_server_usage slab_allocator_usage(struct slab_allocator *allocator)
{
    SCOPED_MUTEX(&allocator->lock);
    return (struct wire_server_usage){.capacity = allocator->capacity,
                                      .lent = allocator->lent,
                                      .health = allocator->health,
                                      .stopping = allocator->stopping};
}
