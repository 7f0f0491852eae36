#pragma once

#include "../results/latency.h"
#include "../workload/walk.h"

#include <sys/types.h>

/*
 * One run of the worker, in a file that it and the benchmark both map. Shared memory is never
 * paged, so the worker's bookkeeping takes nothing from the budget and causes no faults.
 */

enum {
    MAX_WORKER_THREADS = 256,
    STATISTICS_TEXT_BYTES = 64 * 1024,
};

struct trial_plan {
    struct workload workload;
    bool writes;
    bool native;
    uint64_t warm_up_limit;
    uint64_t duration;
    pid_t server; /* 0 unless it is the benchmark's own. */
};

/* Running totals, read on both sides of the timed part. */
struct trial_totals {
    uint64_t program_cpu_time;
    uint64_t pager_cpu_time;
    uint64_t server_cpu_time;
    uint64_t major_faults;                  /* Native only. */
    uint64_t pages_swapped_in;              /* Native only, and of the whole machine. */
    char statistics[STATISTICS_TEXT_BYTES]; /* The pager's JSON. */
};

struct trial {
    struct trial_plan plan;
    struct trial_totals before;
    struct trial_totals after;
    uint64_t wall_time;
    uint64_t pages_verified;
    struct latencies faults;
    uint64_t warm_up_accesses[MAX_WORKER_THREADS];
    uint64_t timed_accesses[MAX_WORKER_THREADS];
};
