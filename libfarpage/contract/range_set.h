#pragma once

#include "base/units.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The addresses from `start` up to, not including, `end`. */
struct range {
    uint64_t start;
    uint64_t end;
};

/* A higher address is only ever given to a program that asks for one. It is not paged. */
#define ADDRESS_LIMIT ((UINT64_C(1) << 47) - PAGE_BYTES)
#define ALL_ADDRESSES ((struct range){0, ADDRESS_LIMIT})

static inline bool range_is_empty(struct range range)
{
    return range.start >= range.end;
}

static inline uint64_t range_bytes(struct range range)
{
    return range_is_empty(range) ? 0 : range.end - range.start;
}

static inline struct range range_overlap(struct range a, struct range b)
{
    return (struct range){max_u64(a.start, b.start), min_u64(a.end, b.end)};
}

static inline struct range range_of_pages(uint64_t address, uint64_t count)
{
    return (struct range){address, address + count * PAGE_BYTES};
}

static inline struct range whole_pages_of(struct range range)
{
    return range_overlap((struct range){page_floor(range.start), page_ceil(range.end)},
                         ALL_ADDRESSES);
}

/* Sorted ranges that neither overlap nor touch. It never allocates: its owner gives it room. */
struct range_set {
    struct range *items;
    size_t count;
    size_t capacity;
    uint64_t bytes;
    void (*grow)(struct range_set *set); /* May be NULL. */
};

/* When a set that cannot grow is full, it errs towards holding too little. */
void range_set_add(struct range_set *set, struct range range);
void range_set_remove(struct range_set *set, struct range range);
void range_set_clear(struct range_set *set);

/* The lowest part of `*rest` that is in the set, or not in it. Each call shortens `*rest`. */
bool range_set_next(const struct range_set *set, struct range *rest, struct range *part);
bool range_set_next_gap(const struct range_set *set, struct range *rest, struct range *gap);

bool range_set_overlaps(const struct range_set *set, struct range range);
