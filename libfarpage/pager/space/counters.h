#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum counter {
    COUNT_FAULTS,
    COUNT_DEMAND_FETCHES,
    COUNT_PAGES_FETCHED,
    COUNT_PAGES_PREFETCHED,
    COUNT_PREFETCHES_USED,
    COUNT_PAGES_RESCUED,
    COUNT_PAGES_ZEROED,
    COUNT_STALL_TIME,
    COUNTERS,
};

/* Sixteen buckets to each power of two, so a quantile is within 4%. */
enum {
    LATENCY_STEP_BITS = 4,
    LATENCY_BUCKETS = 64 << LATENCY_STEP_BITS
};

/* One thread writes a set, and any may read it. */
struct counters {
    _Atomic uint64_t values[COUNTERS];
    _Atomic uint64_t latencies[LATENCY_BUCKETS];
};

void counters_add(struct counters *counters, enum counter counter, uint64_t amount);
void counters_note_faults(struct counters *counters, uint64_t faults, uint64_t nanoseconds_each);
void counters_merge(struct counters *total, const struct counters *part);

uint64_t counters_bucket_middle(size_t bucket);

/* In nanoseconds. 0 if there has been no fault. */
uint64_t counters_latency_quantile(const struct counters *counters, double fraction);
