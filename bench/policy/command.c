#include "../commands.h"
#include "../options.h"
#include "../results/figure.h"
#include "../results/results.h"
#include "../workload/lru.h"
#include "../workload/walk.h"
#include "base/quantity.h"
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

static const struct view view = {
    .title = "The pager's policies, simulated, beside exact LRU and Belady's optimum",
    .tables = (const struct column *const[]){scores, NULL},
    .plots =
        (const struct plot[]){{"Pages fetched, over LRU's misses", "times_lru", PANEL_BARS}, {0}},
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

int policy_command(int argc, char **argv)
{
    struct results results = {0};
    struct number_list patterns = {0};
    uint64_t heap = 0;
    uint64_t percent = 0;
    const struct flag flags[] = {
        {"patterns", "LIST", "Any of", "sequential,strided,interleaved,uniform,zipf,zipf-scan",
         .list = &patterns, .words = pattern_names},
        {"heap", "SIZE", "The memory that is walked", "512M", .number = &heap, .parse = size_parse,
         .least = 4 * MIB, .most = 16 * GIB},
        {"local", "PERCENT", "Local memory, as a share of the heap", "50", .number = &percent,
         .least = 1, .most = 100},
        RESULTS_FLAGS(&results),
    };
    const struct usage usage = {
        .synopsis = "policy [FLAG]...",
        .description = "Scores the pager's replacement and prefetch on traces, with no kernel and\n"
                       "no network. FARPAGE_PREFETCH and FARPAGE_PREFETCH_PAGES apply.",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
    };
    static struct settings settings;
    struct error error;
    int status = options_parse(&usage, argc, argv, &error);
    if (status >= 0)
        status = settings_load(&settings, &error);
    if (status >= 0)
        status = results_open(&results, "policy", &error);
    for (size_t i = 0; status >= 0 && i < patterns.count; i++) {
        struct reference_string references =
            make_references(patterns.items[i], (uint32_t)(heap / PAGE_BYTES));
        score(results_add(&results, pattern_names[patterns.items[i]]), &references,
              references.pages * percent / 100, settings.prefetch ? settings.prefetch_pages : 1);
        free(references.touches);
    }
    if (status >= 0)
        json_object_update_new(results.settings, json_pack("{sIsI}", "heap_bytes", (json_int_t)heap,
                                                           "local_percent", (json_int_t)percent));
    return exit_status(results_finish(&results, status, &view, &error), &error);
}
