#pragma once

#include <stdint.h>

enum {
    LATENCY_STEP_BITS = 7, /* Steps in each power of two, so a quantile is within 0.4%. */
    LATENCY_BUCKETS = (64 - LATENCY_STEP_BITS + 1) << LATENCY_STEP_BITS,
};

/* A histogram of nanoseconds. Zero-initialise it. */
struct latencies {
    uint64_t count;
    uint64_t longest;
    uint64_t buckets[LATENCY_BUCKETS];
};

void latencies_add(struct latencies *latencies, uint64_t duration);
void latencies_merge(struct latencies *into, const struct latencies *from);

/* NAN if there are none. */
double latencies_quantile_us(const struct latencies *latencies, double quantile);
