#include "latency.h"

#include "base/units.h"

#include <math.h>

enum {
    STEPS = 1 << LATENCY_STEP_BITS
};

void latencies_add(struct latencies *latencies, uint64_t duration)
{
    uint64_t shift = (uint64_t)(63 - LATENCY_STEP_BITS - __builtin_clzll(duration | STEPS));
    latencies->buckets[shift * STEPS + (duration >> shift)]++;
    latencies->count++;
    latencies->longest = max_u64(latencies->longest, duration);
}

void latencies_merge(struct latencies *into, const struct latencies *from)
{
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        into->buckets[i] += from->buckets[i];
    into->count += from->count;
    into->longest = max_u64(into->longest, from->longest);
}

static double middle_of(uint64_t bucket)
{
    uint64_t shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ldexp((double)(bucket - shift * STEPS) + 0.5, (int)shift);
}

double latencies_quantile_us(const struct latencies *latencies, double quantile)
{
    uint64_t seen = 0;
    for (uint64_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        seen += latencies->buckets[bucket];
        if (seen > 0 && (double)seen >= quantile * (double)latencies->count)
            return fmin(middle_of(bucket), (double)latencies->longest) / MICROSECOND;
    }
    return NAN;
}
