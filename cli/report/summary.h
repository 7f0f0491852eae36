#pragma once

#include "replay/forecast.h"

/* Far memory suits a job that it slows by no more than this... */
#define TOLERABLE_SLOWDOWN 1.5
/* ...and a larger budget is worth naming only if it leaves this share of the job's memory far. */
#define WORTHWHILE_SAVING 0.25
/* A slowdown this many times that at a smaller budget needs explaining. */
#define NOTICEABLE_RISE 1.05

enum verdict {
    VERDICT_FITS,
    VERDICT_UNPAGED, /* Nothing went far, and yet it took more than its budget. */
    VERDICT_SUITS,
    VERDICT_NEEDS_MORE,
    VERDICT_COSTLY,
};

/* What follows from a recording. Every number is finite. A ratio of nothing is 0. */
struct summary {
    const struct recording *recording;
    struct curve curve; /* It has at least one point. */
    enum verdict verdict;
    const struct prediction *advised; /* The point that the verdict rests on. */
    uint64_t peak_local_bytes;
    uint64_t peak_far_bytes;
    double timed_faults;
    uint64_t fault_p50;
    uint64_t fault_p99;
    uint64_t fault_p999;
    double prefetch_accuracy;
    double compression_ratio;
    bool is_traced_in_part;
    bool curve_rises;
};

void summary_make(struct summary *summary, const struct recording *recording,
                  const struct curve *curve);

/* The budget at `point`, as a share of one that the job fits. */
double summary_local_share(const struct summary *summary, const struct prediction *point);

/* Stops at the largest size that JSON's readers take. */
uint64_t bytes_of_pages(uint64_t pages);

static inline double ratio_of(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}
