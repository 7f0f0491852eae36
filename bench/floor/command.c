#include "../commands.h"
#include "base/text.h"
#include "floor.h"
#include "settings/settings.h"

static const struct table tables[] = {
    {"step",
     {{"us a page", "cost_us", SPREAD, "Cost of a page, µs"},
      {"p99 us", "p99_us", SPREAD, NULL},
      {"what it is", "description", PLAIN, NULL}}},
    {0},
};

struct plan {
    struct results results;
    uint64_t pages;
};

static int measure(void *target, struct error *error)
{
    struct plan *plan = target;
    struct results *results = &plan->results;
    json_set_count(results->settings, "pages", plan->pages);
    json_set_count(results->settings, "repeats", results->repeats);
    for (uint64_t repeat = 1; repeat <= results->repeats; repeat++) {
        size_t index = 0;
        for (const struct floor_step *step = floor_steps; step->name; step++) {
            if (step->placement == TWO_CORES && settings_count_cpus() < 2)
                continue;
            struct floor_cost cost;
            int status = floor_measure(step->name, plan->pages, &cost, error);
            if (status < 0)
                return status;
            json_t *result = results_row(results, index++, step->name);
            json_set_text(result, "description", step->description);
            figure_add(result, "cost_us", cost.typical_us);
            figure_add(result, "p99_us", cost.p99_us);
            results_tell(results, repeat, step->name, SHORT_TEXT("%.2f us", cost.typical_us));
        }
    }
    return 0;
}

static const struct option_spec options[] = {
    {"pages", "N", "Pages in each measurement", "65536", INTO(plan, pages), .type = OPTION_COUNT,
     .least = FLOOR_BATCH_PAGES, .most = 4 * FLOOR_PAGES},
    REPEATS_FLAG("Measurements of each step"),
    RESULTS_FLAGS,
    {0},
};

const struct benchmark floor_benchmark = {
    .command = {.name = "farpage-bench floor",
                .synopsis = "[FLAG]...",
                .description =
                    "Measures what this kernel charges for each step of paging in user space,\n"
                    "with no farpage involved.",
                .options = options},
    .title = "What the kernel charges: median (min..max) over the repeats",
    .tables = tables,
    .plan_bytes = sizeof(struct plan),
    .measure = measure,
};
