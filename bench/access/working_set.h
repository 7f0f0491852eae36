#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * The worker's memory. Every word follows from its place, and the first of each page also counts
 * the writes to that page. `writes` counts them again outside the heap, which shows a stale page.
 */
struct heap {
    uint64_t *words;
    _Atomic uint32_t *writes;
    uint32_t writers;
};

/* Maps and fills it, for as long as the process lives. */
int heap_create(struct heap *heap, uint64_t pages, uint32_t writers);

/* These return whether what they saw was right. The first two look at three words. */
bool heap_read(const struct heap *heap, uint64_t page);
bool heap_write(const struct heap *heap, uint64_t page);
bool heap_verify(const struct heap *heap, uint64_t page);
