#include "../commands.h"
#include "../results/figure.h"
#include "../results/results.h"
#include "../workload/lru.h"
#include "../workload/walk.h"
#include "base/stop.h"
#include "base/units.h"
#include "settings/settings.h"
#include "simulate.h"

#include <stdlib.h>

enum {
    TOUCHES_PER_PAGE = 12,
    STRIDE = 8
};

static const struct column scores[] = {
    {"pattern", "name", false},
    {"fetched", "pages_fetched", false},
    {"on demand", "demand_fetches", false},
    {"rescued", "pages_rescued", false},
    {"LRU misses", "lru_misses", false},
    {"optimum", "optimal_misses", false},
    {"x LRU", "times_lru", false},
    {"x optimum", "times_optimum", false},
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

static uint64_t simulate_lru(const struct reference_string *references, uint64_t capacity)
{
    struct lru lru = lru_create(references->pages, capacity);
    uint64_t misses = 0;
    for (size_t i = 0; i < references->count; i++)
        misses += lru_touch(&lru, references->touches[i]) && i >= references->warm_up;
    lru_destroy(&lru);
    return misses;
}

static void score(json_t *result, const struct reference_string *references, uint64_t capacity,
                  uint32_t window)
{
    struct simulated pager = simulate_pager(references, capacity, window);
    uint64_t lru = simulate_lru(references, capacity);
    uint64_t optimum = simulate_optimum(references, capacity);
    json_object_update_new(result,
                           json_pack("{sIsIsIsIsI}", "pages_fetched", (json_int_t)pager.fetched,
                                     "demand_fetches", (json_int_t)pager.demand_fetches,
                                     "pages_rescued", (json_int_t)pager.rescued, "lru_misses",
                                     (json_int_t)lru, "optimal_misses", (json_int_t)optimum));
    figure_add(result, "times_lru", (double)pager.fetched / (double)lru);
    figure_add(result, "times_optimum", (double)pager.fetched / (double)optimum);
}

struct plan {
    struct option_list patterns;
    uint64_t heap;
    uint64_t percent;
    struct results results;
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
        score(results_add(&plan->results, pattern_names[plan->patterns.items[i]]), &references,
              capacity, settings.prefetch ? settings_prefetch_pages(&settings, capacity) : 1);
        free(references.touches);
    }
    json_object_update_new(plan->results.settings,
                           json_pack("{sIsI}", "heap_bytes", (json_int_t)plan->heap,
                                     "local_percent", (json_int_t)plan->percent));
    return status;
}

static const struct option_spec options[] = {
    {"patterns", "LIST", "Any of", "sequential,strided,interleaved,uniform,zipf,zipf-scan",
     INTO(plan, patterns), .type = OPTION_CHOICE, .words = pattern_names},
    {"heap", "SIZE", "The memory that is walked", "512M", INTO(plan, heap), .type = OPTION_SIZE,
     .least = 4 * MIB, .most = 16 * GIB},
    {"local", "PERCENT", "Local memory, as a share of the heap", "50", INTO(plan, percent),
     .type = OPTION_COUNT, .least = 1, .most = 100},
    RESULTS_FLAGS(plan),
    {0},
};

static const struct command this_command = {
    .name = "farpage-bench policy",
    .synopsis = "[FLAG]...",
    .description = "Scores the pager's replacement and prefetch on traces, with no kernel and\n"
                   "no network. FARPAGE_PREFETCH and FARPAGE_PREFETCH_PAGES apply.",
    .options = options,
};

int policy_command(int argc, char **argv)
{
    const struct benchmark benchmark = {
        .command = &this_command,
        .title = "The pager's policies, simulated, beside exact LRU and Belady's optimum",
        .tables = (const struct column *const[]){scores, NULL},
        .plots =
            (const struct plot[]){{"Pages fetched, over LRU's misses", "times_lru", PANEL_BARS},
                                  {0}},
        .measure = measure,
    };
    struct plan plan = {0};
    return benchmark_run(&benchmark, &plan, &plan.results, argc, argv);
}
