#include "../commands.h"
#include "../options.h"
#include "../results/figure.h"
#include "../results/results.h"
#include "base/log.h"
#include "base/units.h"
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

static const struct view view = {
    .title = "What the kernel charges: median (min..max) over the repeats",
    .tables = (const struct column *const[]){costs, NULL},
    .plots = plots,
};

static int measure(struct results *results, uint64_t pages, uint64_t repeats, struct error *error)
{
    json_object_set_new(results->settings, "pages", json_integer((json_int_t)pages));
    json_object_set_new(results->settings, "repeats", json_integer((json_int_t)repeats));
    json_t *rows[FLOOR_STEP_COUNT] = {0};
    for (uint64_t repeat = 1; repeat <= repeats; repeat++) {
        for (enum floor_step step = 0; step < FLOOR_STEP_COUNT; step++) {
            if (!floor_is_measurable(step))
                continue;
            if (!rows[step]) {
                rows[step] = results_add(results, floor_name(step));
                json_object_set_new(rows[step], "description",
                                    json_string(floor_description(step)));
            }
            struct floor_cost cost;
            int status = floor_measure(step, pages, &cost, error);
            if (status < 0)
                return status;
            figure_add(rows[step], "cost_us", cost.typical_us);
            figure_add(rows[step], "p99_us", cost.p99_us);
            log_line(LOG_INFO, "[%" PRIu64 "/%" PRIu64 "] %s: %.2f us", repeat, repeats,
                     floor_name(step), cost.typical_us);
        }
    }
    return 0;
}

int floor_command(int argc, char **argv)
{
    struct results results = {0};
    uint64_t pages = 0;
    uint64_t repeats = 0;
    const struct flag flags[] = {
        {"pages", "N", "Pages in each measurement", "65536", .number = &pages,
         .least = FLOOR_BATCH_PAGES, .most = 4 * FLOOR_PAGES},
        {"repeats", "N", "Measurements of each step", "5", .number = &repeats, .least = 1,
         .most = 1000},
        RESULTS_FLAGS(&results),
    };
    const struct usage usage = {
        .synopsis = "floor [FLAG]...",
        .description = "Measures what this kernel charges for each step of paging in user space,\n"
                       "with no farpage involved.",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
    };
    struct error error;
    int status = options_parse(&usage, argc, argv, &error);
    if (status >= 0)
        status = results_open(&results, "floor", &error);
    if (status >= 0)
        status = measure(&results, pages, repeats, &error);
    return exit_status(results_finish(&results, status, &view, &error), &error);
}
