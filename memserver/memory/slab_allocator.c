#include "memory/slab_allocator.h"

#include "base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/*
 * One mapping holds every slab. With a mapping for each, a job's mmap() would wait for another's
 * page faults, and on a busy machine borrows would queue for seconds.
 */
int slab_allocator_init(struct slab_allocator *allocator, uint64_t capacity)
{
    uint64_t count = capacity / SLAB_BYTES;
    *allocator = (struct slab_allocator){.capacity = count * SLAB_BYTES};
    mutex_init(&allocator->lock, RANK_SLAB_ALLOCATOR);

    /* The extra bytes let slabs be aligned, so that no two share a huge page. */
    size_t mapped = allocator->capacity + (SLAB_BYTES - 1);
    uint8_t *mapping = mmap(NULL, mapped, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return -errno;
    allocator->slabs = calloc(count, sizeof *allocator->slabs);
    if (!allocator->slabs) {
        munmap(mapping, mapped);
        return -ENOMEM;
    }

    uint8_t *first = mapping + -(uintptr_t)mapping % SLAB_BYTES;
    madvise(first, allocator->capacity, MADV_HUGEPAGE);
    madvise(first, allocator->capacity, MADV_DONTDUMP);
    for (uint64_t i = 0; i < count; i++)
        allocator->slabs[i] = first + i * SLAB_BYTES;
    return 0;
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
        *memory = allocator->slabs[allocator->lent / SLAB_BYTES];
        allocator->lent += SLAB_BYTES;
        log_line(LOG_DEBUG, "lent a slab to %s; %" PRIu64 " bytes now lent", borrower,
                 allocator->lent);
    }
    mutex_unlock(&allocator->lock);
    /* MADV_POPULATE_WRITE would hold the lock that a new thread's mmap() waits for. */
    for (size_t offset = 0; status == WIRE_OK && offset < SLAB_BYTES; offset += PAGE_BYTES)
        ((volatile uint8_t *)*memory)[offset] = 0;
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
    if (madvise(memory, SLAB_BYTES, MADV_DONTNEED) != 0) {
        log_line(LOG_ERROR, "cannot wipe a slab (%s), and the next job would see its bytes",
                 strerror(errno));
        abort();
    }
    SCOPED_MUTEX(&allocator->lock);
    allocator->lent -= SLAB_BYTES;
    allocator->slabs[allocator->lent / SLAB_BYTES] = memory;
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
