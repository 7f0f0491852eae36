#include "base/quantity.h"
#include "base/stop.h"
#include "base/units.h"
#include "../commands.h"
#include "../results/figure.h"
#include "../workload/lru.h"
#include "../options.h"
#include "../results/plot.h"
#include "../results/results.h"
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

static const struct layout layout = {
    .title = "The pager's policies, simulated, beside exact LRU and Belady's optimum",
    .tables = (const struct column *const[]){scores, NULL},
    .panels =
        (const struct panel[]){{"Pages fetched, over LRU's misses", "times_lru", PANEL_BARS}, {0}},
};

static struct trace make_trace(enum pattern pattern, uint32_t pages)
{
    struct trace trace = {.count = (size_t)pages * TOUCHES_PER_PAGE, .pages = pages};
    trace.warm_up = trace.count / 2;
    trace.touches = must_have(calloc(trace.count, sizeof *trace.touches));
    struct walk walk;
    walk_start(&walk, &(struct route){pattern, 1, pages, STRIDE, 1}, 0);
    for (size_t i = 0; i < trace.count; i++)
        trace.touches[i] = (uint32_t)walk_next(&walk);
    return trace;
}

static void score(json_t *result, const struct trace *trace, uint64_t capacity, uint32_t window)
{
    struct simulated pager = simulate_pager(trace, capacity, window);
    uint64_t lru = lru_count_misses(trace, capacity);
    uint64_t optimum = simulate_optimum(trace, capacity);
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
    struct report report = {0};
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
        REPORT_FLAGS(&report),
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
        status = report_open(&report, "policy", &error);
    for (size_t i = 0; status >= 0 && i < patterns.count; i++) {
        struct trace trace = make_trace(patterns.items[i], (uint32_t)(heap / PAGE_BYTES));
        score(report_add_result(&report, pattern_names[patterns.items[i]]), &trace,
              trace.pages * percent / 100, settings.prefetch ? settings.prefetch_pages : 1);
        free(trace.touches);
    }
    if (status >= 0) {
        json_object_update_new(report.settings, json_pack("{sIsI}", "heap_bytes", (json_int_t)heap,
                                                          "local_percent", (json_int_t)percent));
        status = report_publish(&report, &layout, &error);
    }
    report_close(&report);
    return exit_status(status, &error);
}
