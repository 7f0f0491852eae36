/*
 * One mapping holds every slab. With a mapping for each, a job's mmap() would wait for another's
 * page faults, and on a busy machine borrows would queue for seconds.
 */
#include "memory/slab_arena.h"

#include "base/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

int slab_arena_init(struct slab_arena *arena, uint64_t slabs)
{
    /* The extra bytes let slabs be aligned, so that no two share a huge page. */
    size_t mapped = slabs * SLAB_BYTES + (SLAB_BYTES - 1);
    uint8_t *mapping = mmap(NULL, mapped, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return -errno;
    *arena = (struct slab_arena){.spare = calloc(slabs, sizeof(uint8_t *))};
    if (!arena->spare) {
        munmap(mapping, mapped);
        return -ENOMEM;
    }
    mutex_init(&arena->lock, RANK_LEAF);

    uint8_t *first = mapping + -(uintptr_t)mapping % SLAB_BYTES;
    madvise(first, slabs * SLAB_BYTES, MADV_HUGEPAGE);
    madvise(first, slabs * SLAB_BYTES, MADV_DONTDUMP);
    while (slabs > 0)
        arena->spare[arena->spare_count++] = first + --slabs * SLAB_BYTES;
    return 0;
}

uint8_t *slab_arena_take(struct slab_arena *arena)
{
    mutex_lock(&arena->lock);
    uint8_t *slab = arena->spare[--arena->spare_count];
    mutex_unlock(&arena->lock);
    /* MADV_POPULATE_WRITE would hold the lock that a new thread's mmap() waits for. */
    for (size_t offset = 0; offset < SLAB_BYTES; offset += PAGE_BYTES)
        ((volatile uint8_t *)slab)[offset] = 0;
    return slab;
}

void slab_arena_put_back(struct slab_arena *arena, uint8_t *slab)
{
    if (madvise(slab, SLAB_BYTES, MADV_DONTNEED) != 0) {
        log_line(LOG_ERROR, "cannot wipe a slab (%s), and the next job would see its bytes",
                 strerror(errno));
        abort();
    }
    SCOPED_MUTEX(&arena->lock);
    arena->spare[arena->spare_count++] = slab;
}
