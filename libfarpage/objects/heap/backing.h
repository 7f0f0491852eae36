#pragma once

/* Where an object is kept while it is far. The word that says so is described in entry.h. */

#include "objects/heap/entry.h"
#include "objects/heap/pack.h"

struct farpage_heap;

/* The pages of an object that is too large for a pack. It never changes. */
struct extent {
    _Atomic uint32_t references;
    uint64_t size;
    slot_id slots[];
};

static inline uint64_t pages_for(uint64_t bytes)
{
    return page_ceil(bytes) / PAGE_BYTES;
}

/* With no slots yet, and one reference. NULL: out of memory. */
struct extent *extent_create(struct farpage_heap *heap, uint64_t size);

uint64_t backing_in_pack(struct packed_place place);
uint64_t backing_in_extent(const struct extent *extent);
struct packed_place backing_place(uint64_t backing);
uint64_t backing_size(uint64_t backing);

/* While a backing is held, its word stands for nothing else. Both accept 0. */
void backing_hold(struct farpage_heap *heap, uint64_t backing);
void backing_release(struct farpage_heap *heap, uint64_t backing);
