#include "../commands.h"
#include "../workload/lru.h"
#include "../workload/walk.h"
#include "base/stop.h"
#include "base/units.h"
#include "replay/model.h"
#include "settings/settings.h"
#include "simulate.h"

#include <stdlib.h>

enum {
    TOUCHES_PER_PAGE = 12,
    STRIDE = 8
};

static const struct table tables[] = {
    {"pattern",
     {{"fetched", "pages_fetched", PLAIN, NULL},
      {"on demand", "demand_fetches", PLAIN, NULL},
      {"rescued", "pages_rescued", PLAIN, NULL},
      {"LRU misses", "lru_misses", PLAIN, NULL},
      {"optimum", "optimal_misses", PLAIN, NULL},
      {"x LRU", "times_lru", PLAIN, "Pages fetched, over LRU's misses"},
      {"x optimum", "times_optimum", PLAIN, NULL}}},
    {0},
};

static struct reference_string make_references(enum pattern pattern, uint32_t pages)
{
    struct reference_string references = {.count = (size_t)pages * TOUCHES_PER_PAGE,
                                          .pages = pages};
    references.warm_up = references.count / 2;
    references.touches = must_have(calloc(references.count, sizeof *references.touches));
    struct walk walk;
    walk_start(&walk, &(struct workload){pattern, 1, pages, STRIDE, 1}, 0);
    for (size_t i = 0; i < references.count; i++)
        references.touches[i] = (uint32_t)walk_next(&walk);
    return references;
}

/* Drives the pager's own policies, which see only faults. A fetch takes no time. */
static struct model_counts simulate_pager(const struct reference_string *references,
                                          uint64_t capacity, uint32_t window)
{
    uint64_t inactive = replacement_inactive_pages(capacity);
    /* The clock starts late, so that every page has been far for long. */
    struct model model = {.shape = {capacity, capacity - inactive, inactive, 1, window, 0},
                          .installs = capacity};
    struct model_process *process = model_find(&model, 1, true);
    for (uint32_t number = 0; number < references->pages; number++)
        model_place(&model, process, number, PAGE_FAR);

    for (size_t i = 0; i < references->count; i++) {
        if (i == references->warm_up)
            model.counts = (struct model_counts){0};
        model_touch(&model, process, references->touches[i], false);
    }
    model_destroy(&model);
    return model.counts;
}

static uint64_t simulate_lru(const struct reference_string *references, uint64_t capacity)
{
    struct lru *lru = lru_create(references->pages, capacity);
    uint64_t misses = 0;
    for (size_t i = 0; i < references->count; i++)
        misses += lru_touch(lru, references->touches[i]) && i >= references->warm_up;
    free(lru);
    return misses;
}

static void score(json_t *result, const struct reference_string *references, uint64_t capacity,
                  uint32_t window)
{
    struct model_counts pager = simulate_pager(references, capacity, window);
    uint64_t lru = simulate_lru(references, capacity);
    uint64_t optimum = simulate_optimum(references, capacity);
    json_set_count(result, "pages_fetched", pager.fetched);
    json_set_count(result, "demand_fetches", pager.demand_fetches);
    json_set_count(result, "pages_rescued", pager.rescued);
    json_set_count(result, "lru_misses", lru);
    json_set_count(result, "optimal_misses", optimum);
    figure_add(result, "times_lru", (double)pager.fetched / (double)lru);
    figure_add(result, "times_optimum", (double)pager.fetched / (double)optimum);
}

struct plan {
    struct results results;
    struct option_list patterns;
    uint64_t heap;
    uint64_t percent;
};

static int measure(void *target, struct error *error)
{
    struct plan *plan = target;
    static struct settings settings;
    int status = settings_load(&settings, error);
    for (size_t i = 0; status >= 0 && i < plan->patterns.count; i++) {
        struct reference_string references =
            make_references(plan->patterns.items[i], (uint32_t)(plan->heap / PAGE_BYTES));
        uint64_t capacity = references.pages * plan->percent / 100;
        score(results_row(&plan->results, i, pattern_names[plan->patterns.items[i]]), &references,
              capacity, settings.prefetch ? settings_prefetch_pages(&settings, capacity) : 1);
        free(references.touches);
    }
    json_set_count(plan->results.settings, "heap_bytes", plan->heap);
    json_set_count(plan->results.settings, "local_percent", plan->percent);
    return status;
}

static const struct option_spec options[] = {
    {"patterns", "LIST", "Any of", "sequential,strided,interleaved,uniform,zipf,zipf-scan",
     INTO(plan, patterns), .type = OPTION_CHOICE, .words = pattern_names},
    {"heap", "SIZE", "The memory that is walked", "512M", INTO(plan, heap), .type = OPTION_SIZE,
     .least = 4 * MIB, .most = 16 * GIB},
    {"local", "PERCENT", "Local memory, as a share of the heap", "50", INTO(plan, percent),
     .type = OPTION_COUNT, .least = 1, .most = 100},
    RESULTS_FLAGS,
    {0},
};

const struct benchmark policy_benchmark = {
    .command = {.name = "farpage-bench policy",
                .synopsis = "[FLAG]...",
                .description =
                    "Scores the pager's replacement and prefetch on traces, with no kernel and\n"
                    "no network. FARPAGE_PREFETCH and FARPAGE_PREFETCH_PAGES apply.",
                .options = options},
    .title = "The pager's policies, simulated, beside exact LRU and Belady's optimum",
    .tables = tables,
    .plan_bytes = sizeof(struct plan),
    .measure = measure,
};
