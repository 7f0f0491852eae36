#include "pager/space/counters.h"

enum {
    STEPS = 1 << LATENCY_STEP_BITS
};

static void add(_Atomic uint64_t *value, uint64_t amount)
{
    atomic_store_explicit(value, atomic_load_explicit(value, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

void counters_add(struct counters *counters, enum counter counter, uint64_t amount)
{
    add(&counters->values[counter], amount);
}

void counters_note_faults(struct counters *counters, uint64_t faults, uint64_t nanoseconds_each)
{
    unsigned shift = 63 - (unsigned)__builtin_clzll(nanoseconds_each | STEPS) - LATENCY_STEP_BITS;
    add(&counters->latencies[(size_t)shift * STEPS + (nanoseconds_each >> shift)], faults);
    counters_add(counters, COUNT_FAULTS, faults);
    counters_add(counters, COUNT_STALL_TIME, faults * nanoseconds_each);
}

void counters_merge(struct counters *total, const struct counters *part)
{
    for (size_t i = 0; i < COUNTERS; i++)
        add(&total->values[i], part->values[i]);
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        add(&total->latencies[i], part->latencies[i]);
}

uint64_t counters_bucket_middle(size_t bucket)
{
    if (bucket < STEPS)
        return bucket;
    size_t shift = bucket / STEPS - 1;
    return ((STEPS + bucket % STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

uint64_t counters_latency_quantile(const struct counters *counters, double fraction)
{
    uint64_t total = 0;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        total += counters->latencies[i];
    uint64_t below = 0;
    for (size_t i = 0; total > 0 && i < LATENCY_BUCKETS; i++) {
        below += counters->latencies[i];
        if ((double)below >= fraction * (double)total)
            return counters_bucket_middle(i);
    }
    return 0;
}
