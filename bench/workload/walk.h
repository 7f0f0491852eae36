#pragma once

#include "splitmix.h"

#include <stdbool.h>
#include <stdint.h>

/* The order in which threads visit pages. The workload alone decides it, so it can be replayed. */

enum pattern {
    PATTERN_SEQUENTIAL,
    PATTERN_BACKWARD,
    PATTERN_STRIDED,
    PATTERN_INTERLEAVED,
    PATTERN_UNIFORM,
    PATTERN_ZIPF,
    PATTERN_ZIPF_SCAN,
    PATTERN_HOT_SET,
    PATTERN_COUNT,
};

/* Ends with NULL. */
extern const char *const pattern_names[PATTERN_COUNT + 1];

bool pattern_is_stream(enum pattern pattern);
bool pattern_is_zipf(enum pattern pattern);

struct workload {
    enum pattern pattern;
    uint32_t threads;
    uint64_t pages; /* At least 4 for each thread. */
    uint64_t stride;
    uint64_t seed;
};

/* One thread's progress. Streams and scans keep to its part; random draws share the heap. */
struct walk {
    struct workload workload;
    uint64_t part_start;
    uint64_t part_pages;
    uint64_t position;
    struct rng rng;
    uint64_t zipf_pages;
    double zipf_least_area;
    double zipf_most_area;
    double zipf_sure_distance;
};

void walk_start(struct walk *walk, const struct workload *workload, uint32_t thread);
uint64_t walk_next(struct walk *walk);

/* How many steps of each thread replace what filling the heap left in local memory. */
uint64_t walk_warm_up_steps(const struct workload *workload);
