#pragma once

#include "job/footprint/processes.h"
#include "job/state/job.h"

struct sampler {
    struct pager *pager;
    struct processes processes;
    uint64_t sampled_at;
    int64_t walk_credit; /* CPU time that walks may still take. */
    /* Of the latest sample. */
    uint64_t cost; /* CPU time, without walks. */
    uint64_t paged;
    uint64_t copied; /* `paged`, if some of it may be copies of pages that a fork shared. Else 0. */
    struct footprint footprint;
};

void sampler_init(struct sampler *sampler, const struct job *job);

/* `exiting` is 0, or a process that waits for its last sample, which may then take longer. */
void sampler_sample(struct sampler *sampler, pid_t exiting);
