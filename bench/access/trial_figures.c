#include "trial_figures.h"

#include "../results/figure.h"
#include "../workload/lru.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct misses {
    double pages_fetched;
    double demand_fetches;
};

static double growth_of(const char *key, const json_t *before, const json_t *after)
{
    return json_number_value(json_object_get(after, key)) -
           json_number_value(json_object_get(before, key));
}

/* The others are peaks, quantiles and settings, whose difference would mean nothing. */
static bool is_running_total(const char *key, const json_t *value)
{
    return json_is_integer(value) && !starts_with(key, "peak_") &&
           strcmp(key, "schema_version") != 0 && strcmp(key, "budget_bytes") != 0 &&
           strcmp(key, "processes") != 0;
}

static int add_pager_counters(json_t *result, const struct trial *trial, struct misses *misses)
{
    json_auto_t *before = json_loads(trial->before.statistics, 0, NULL);
    json_auto_t *after = json_loads(trial->after.statistics, 0, NULL);
    if (!json_object_get(result, "counters"))
        json_object_set_new(result, "counters", json_object());
    for (void *at = json_object_iter(after); at; at = json_object_iter_next(after, at)) {
        const char *key = json_object_iter_key(at);
        if (is_running_total(key, json_object_iter_value(at)))
            figure_add(json_object_get(result, "counters"), key, growth_of(key, before, after));
    }
    json_object_set(result, "servers", json_object_get(after, "servers"));
    misses->pages_fetched = growth_of("pages_fetched", before, after);
    misses->demand_fetches = growth_of("demand_fetches", before, after);
    figure_add(result, "writes_per_miss",
               growth_of("pages_written", before, after) / misses->pages_fetched);
    return before && after ? 0 : -EBADMSG;
}

static void add_rates(json_t *result, const struct trial *trial, const struct misses *misses)
{
    uint32_t threads = trial->plan.workload.threads;
    uint64_t total = 0;
    uint64_t fewest = UINT64_MAX;
    uint64_t warm_up = 0;
    for (uint32_t i = 0; i < threads; i++) {
        total += trial->timed_accesses[i];
        fewest = min_u64(fewest, trial->timed_accesses[i]);
        warm_up += trial->warm_up_accesses[i];
    }
    double accesses = (double)total;
    figure_add(result, "accesses_per_second", accesses * SECOND / (double)trial->wall_time);
    figure_add(result, "fetches_per_access", misses->pages_fetched / accesses);
    figure_add(result, "demand_fetches_per_access", misses->demand_fetches / accesses);
    if (threads > 1)
        figure_add(result, "slowest_thread_share", (double)fewest * threads / accesses);
    figure_add(result, "warm_up_percent",
               100 * (double)warm_up /
                   (double)(walk_warm_up_steps(&trial->plan.workload) * threads));
    figure_add(result, "pages_verified", (double)trial->pages_verified);
}

static void add_times(json_t *result, const struct trial *trial)
{
    const struct trial_totals *before = &trial->before;
    const struct trial_totals *after = &trial->after;
    figure_add(result, "seconds", (double)trial->wall_time / SECOND);
    figure_add(result, "fault_p50_us", latencies_quantile_us(&trial->faults, 0.5));
    figure_add(result, "fault_p99_us", latencies_quantile_us(&trial->faults, 0.99));
    figure_add(result, "fault_p999_us", latencies_quantile_us(&trial->faults, 0.999));
    if (trial->faults.count > 0)
        figure_add(result, "fault_max_us", (double)trial->faults.longest / MICROSECOND);
    figure_add(result, "program_cpu_seconds",
               (double)(after->program_cpu_time - before->program_cpu_time) / SECOND);
    if (!trial->plan.native)
        figure_add(result, "pager_cpu_seconds",
                   (double)(after->pager_cpu_time - before->pager_cpu_time) / SECOND);
    if (trial->plan.server != 0)
        figure_add(result, "server_cpu_seconds",
                   (double)(after->server_cpu_time - before->server_cpu_time) / SECOND);
}

static uint64_t replay_part(struct lru *lru, struct walk *walks, const uint64_t *accesses,
                            uint32_t threads)
{
    uint64_t rounds = 0;
    for (uint32_t i = 0; i < threads; i++)
        rounds = max_u64(rounds, accesses[i]);
    uint64_t misses = 0;
    uint64_t credit[MAX_WORKER_THREADS] = {0};
    for (uint64_t round = 0; round < rounds; round++) {
        for (uint32_t i = 0; i < threads; i++) {
            credit[i] += accesses[i];
            if (credit[i] >= rounds) {
                credit[i] -= rounds;
                misses += lru_touch(lru, (uint32_t)walk_next(&walks[i]));
            }
        }
    }
    return misses;
}

/* The misses of the timed part. Threads are taken to have advanced evenly, each at its own pace. */
static uint64_t replay_on_lru(const struct trial *trial, uint64_t capacity)
{
    const struct workload *workload = &trial->plan.workload;
    uint32_t threads = workload->threads;
    struct lru *lru = lru_create((uint32_t)workload->pages, capacity);
    /* The worker fills its heap from the first page to the last. */
    for (uint32_t page = 0; page < workload->pages; page++)
        lru_touch(lru, page);

    struct walk walks[MAX_WORKER_THREADS];
    for (uint32_t i = 0; i < threads; i++)
        walk_start(&walks[i], workload, i);
    replay_part(lru, walks, trial->warm_up_accesses, threads);
    uint64_t misses = replay_part(lru, walks, trial->timed_accesses, threads);
    free(lru);
    return misses;
}

int trial_figures_add(json_t *result, const struct trial *trial, uint64_t budget, double floor_us,
                      struct error *error)
{
    struct misses misses = {
        .pages_fetched = (double)(trial->after.pages_swapped_in - trial->before.pages_swapped_in),
        .demand_fetches = (double)(trial->after.major_faults - trial->before.major_faults),
    };
    if (!trial->plan.native && add_pager_counters(result, trial, &misses) < 0)
        return error_set(error, -EBADMSG, "the pager's statistics are not JSON");

    double miss_us = (double)trial->wall_time / MICROSECOND / misses.pages_fetched;
    figure_add(result, "miss_us", miss_us);
    figure_add(result, "floor_us", floor_us);
    figure_add(result, "floor_multiple", miss_us / floor_us);
    add_rates(result, trial, &misses);
    add_times(result, trial);
    if (!trial->plan.native && pattern_is_zipf(trial->plan.workload.pattern)) {
        double lru_misses = (double)replay_on_lru(trial, budget / PAGE_BYTES);
        figure_add(result, "lru_misses", lru_misses);
        figure_add(result, "fetches_over_lru", misses.pages_fetched / lru_misses);
        figure_add(result, "demand_fetches_over_lru", misses.demand_fetches / lru_misses);
    }
    return 0;
}
