#include "recording/sampling.h"

#include "base/units.h"

enum {
    CHUNK_BITS = 7,
    CHUNK_PAGES = 1 << CHUNK_BITS
};

/* SplitMix64's mixing steps. Recordings depend on the result. */
static uint64_t coin(uint64_t group, unsigned level)
{
    uint64_t mixed = group << 6 | level;
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed >> 63;
}

/* The first page of the chunk that is kept among the neighbours of this one. */
static uint64_t kept_near(unsigned level, uint64_t page)
{
    uint64_t group = page >> (CHUNK_BITS + level);
    for (; level > 0; level--)
        group = group << 1 | coin(group, level);
    return group << CHUNK_BITS;
}

bool sampling_keeps(unsigned level, uint64_t page)
{
    return page - kept_near(level, page) < CHUNK_PAGES;
}

uint64_t sampling_count_below(unsigned level, uint64_t page)
{
    uint64_t first = kept_near(level, page);
    return (page >> (CHUNK_BITS + level) << CHUNK_BITS) +
           (page > first ? min_u64(page - first, CHUNK_PAGES) : 0);
}

static void skip(struct event *rest, uint64_t count)
{
    rest->page = event_page(rest, count);
    rest->count -= count;
}

bool sampling_next(unsigned level, struct event *rest, struct event *part)
{
    bool is_whole = rest->kind > EVENT_PRESENT;
    while (!is_whole && rest->count > 0 && !sampling_keeps(level, rest->page))
        skip(rest, 1);
    *part = *rest;
    if (!is_whole) {
        part->count = 0;
        while (part->count < rest->count && part->count < MOST_PAGES_IN_EVENT &&
               sampling_keeps(level, event_page(rest, part->count)))
            part->count++;
    }
    skip(rest, part->count);
    return part->count > 0;
}
