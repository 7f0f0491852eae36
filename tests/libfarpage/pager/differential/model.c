#include "model.h"

#include "pattern.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

_Atomic uint64_t forks_begun, forks_ended;
pthread_rwlock_t forks_apart = PTHREAD_RWLOCK_INITIALIZER;

uint64_t draw(struct worker *worker, uint64_t below)
{
    return pattern_random(&worker->random) % below;
}

void give_up(const struct worker *worker, const char *problem)
{
    dprintf(STDERR_FILENO, "process %d, in %s: %s (errno: %s)\n", getpid(), worker->operation,
            problem, strerror(errno));
    _exit(1);
}

uint8_t *page_at(const struct region *region, size_t index)
{
    return region->base + index * PAGE_BYTES;
}

/* Some pages compress and some do not. */
static size_t random_bytes(uint64_t seed)
{
    return seed % 2 ? PAGE_BYTES : PAGE_BYTES / 8;
}

bool page_holds(const uint8_t *page, uint64_t seed)
{
    size_t head = random_bytes(seed);
    return pattern_holds(page, head, seed) && pattern_holds(page + head, PAGE_BYTES - head, 0);
}

void write_page(struct worker *worker, struct region *region, size_t index)
{
    uint64_t seed = draw(worker, 32) ? draw(worker, UINT64_MAX) : 0;
    size_t head = random_bytes(seed);
    pattern_fill(page_at(region, index), head, seed);
    memset(page_at(region, index) + head, 0, PAGE_BYTES - head);
    region->seeds[index] = seed;
}

void check_page(const struct worker *worker, const struct region *region, size_t index)
{
    const uint8_t *page = page_at(region, index);
    if (page_holds(page, region->seeds[index]))
        return;
    char problem[128];
    snprintf(problem, sizeof problem, "WRONG BYTES in page %zu of %zu at %p: %s", index,
             region->pages, (const void *)page,
             page_holds(page, 0)    ? "zeros in place of data"
             : region->seeds[index] ? "other data"
                                    : "data in place of zeros");
    give_up(worker, problem);
}

void note_zeros(struct region *region, size_t first, size_t count)
{
    memset(&region->seeds[first], 0, count * sizeof region->seeds[0]);
}
