#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * The worker's memory. Every word follows from its place, and the first of each page also counts
 * the writes to that page. `writes` counts them again outside that memory, which shows a stale
 * page.
 */
struct working_set {
    uint64_t *words;
    _Atomic uint32_t *writes;
    uint32_t writers;
};

/* Maps and fills it, for as long as the process lives. */
int working_set_create(struct working_set *set, uint64_t pages, uint32_t writers);

/* These return whether what they saw was right. The first two look at three words. */
bool working_set_read(const struct working_set *set, uint64_t page);
bool working_set_write(const struct working_set *set, uint64_t page);
bool working_set_verify(const struct working_set *set, uint64_t page);
