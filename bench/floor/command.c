#include "../commands.h"
#include "../results/figure.h"
#include "../results/results.h"
#include "base/log.h"
#include "floor.h"

#include <inttypes.h>

static const struct column costs[] = {
    {"step", "name", false},
    {"us a page", "cost_us", true},
    {"p99 us", "p99_us", true},
    {"what it is", "description", false},
    {0},
};

static const struct plot plots[] = {
    {"Cost of a page, µs", "cost_us", PANEL_BARS},
    {0},
};

struct plan {
    uint64_t pages;
    uint64_t repeats;
    struct results results;
};

static int measure(void *target, struct error *error)
{
    struct plan *plan = target;
    json_object_set_new(plan->results.settings, "pages", json_integer((json_int_t)plan->pages));
    json_object_set_new(plan->results.settings, "repeats", json_integer((json_int_t)plan->repeats));
    json_t *rows[FLOOR_STEP_COUNT] = {0};
    for (uint64_t repeat = 1; repeat <= plan->repeats; repeat++) {
        for (enum floor_step step = 0; step < FLOOR_STEP_COUNT; step++) {
            if (!floor_is_measurable(step))
                continue;
            if (!rows[step]) {
                rows[step] = results_add(&plan->results, floor_name(step));
                json_object_set_new(rows[step], "description",
                                    json_string(floor_description(step)));
            }
            struct floor_cost cost;
            int status = floor_measure(step, plan->pages, &cost, error);
            if (status < 0)
                return status;
            figure_add(rows[step], "cost_us", cost.typical_us);
            figure_add(rows[step], "p99_us", cost.p99_us);
            log_line(LOG_INFO, "[%" PRIu64 "/%" PRIu64 "] %s: %.2f us", repeat, plan->repeats,
                     floor_name(step), cost.typical_us);
        }
    }
    return 0;
}

static const struct option_spec options[] = {
    {"pages", "N", "Pages in each measurement", "65536", INTO(plan, pages), .type = OPTION_COUNT,
     .least = FLOOR_BATCH_PAGES, .most = 4 * FLOOR_PAGES},
    REPEATS_FLAG(plan, "Measurements of each step"),
    RESULTS_FLAGS(plan),
    {0},
};

static const struct command this_command = {
    .name = "farpage-bench floor",
    .synopsis = "[FLAG]...",
    .description = "Measures what this kernel charges for each step of paging in user space,\n"
                   "with no farpage involved.",
    .options = options,
};

int floor_command(int argc, char **argv)
{
    const struct benchmark benchmark = {
        .command = &this_command,
        .title = "What the kernel charges: median (min..max) over the repeats",
        .tables = (const struct column *const[]){costs, NULL},
        .plots = plots,
        .measure = measure,
    };
    struct plan plan = {0};
    return benchmark_run(&benchmark, &plan, &plan.results, argc, argv);
}
