#pragma once

#include "base/error.h"

#include <stdint.h>

/* What the kernel charges for each step of paging in user space, with no farpage involved. */

enum {
    FLOOR_BATCH_PAGES = 64,
    FLOOR_PAGES = 65536,
};

/* Microseconds a page: the median of single faults, or the mean over batches. */
struct floor_cost {
    double typical_us;
    double p99_us; /* NAN for batches. */
};

enum placement {
    ONE_CORE,
    TWO_CORES,
    UNPINNED,
};

struct measurement;

struct floor_step {
    const char *name;
    const char *description;
    void (*measure)(struct measurement *run);
    enum placement placement;
    uint64_t batch_pages;
};

/* Ends with a zeroed one. */
extern const struct floor_step floor_steps[];

/* `name` is that of one of the steps. */
int floor_measure(const char *name, uint64_t pages, struct floor_cost *cost, struct error *error);
