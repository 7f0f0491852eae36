#include "heat.h"

#include "base/units.h"

#include <criterion/criterion.h>

static const uint64_t heap = 0x555500000;
static const uint64_t mappings = 0x7f0000000;

static struct heat heat;

static void make(struct event *events, size_t count)
{
    struct recording recording = {
        .samples = &(struct sample){.time = HEAT_COLUMNS * SECOND},
        .sample_count = 1,
        .events = events,
        .event_count = count,
        .sampling = 1,
    };
    cr_assert_eq(heat_make(&heat, &recording), 0);
}

static struct event touch(uint32_t process, uint64_t page, uint64_t count, uint32_t second)
{
    return (struct event){.page = page,
                          .count = count,
                          .process = process,
                          .millisecond = second * 1000,
                          .stride = 1};
}

static uint64_t touches_in_column(size_t column)
{
    uint64_t touches = 0;
    for (size_t row = 0; row < MOST_HEAT_ROWS; row++)
        touches += heat.cells[row][column];
    return touches;
}

Test(heat, distant_addresses_and_other_processes_get_bands_of_their_own)
{
    struct event events[] = {touch(2, heap, 1000, 0), touch(1, mappings, 2000, 0),
                             touch(1, heap, 1000, 0)};
    make(events, COUNT_OF(events));
    cr_assert_eq(heat.band_count, 3);
    cr_assert(heat.bands[0].process == 1 && heat.bands[0].first_page == heap);
    cr_assert(heat.bands[1].process == 1 && heat.bands[1].last_page == mappings + 1999);
    cr_assert(heat.bands[2].process == 2 && heat.bands[2].share == 0.25);
    cr_assert_gt(heat.bands[1].rows, heat.bands[0].rows);
    for (size_t row = 0; row < heat.bands[2].first_row + heat.bands[2].rows; row++)
        cr_assert_gt(heat.cells[row][0], 0, "row %zu is a gap", row);
}

Test(heat, a_downward_scan_falls_as_time_passes)
{
    struct event events[] = {touch(1, heap + 1999, 1000, 10), touch(1, heap + 999, 1000, 50)};
    events[0].stride = events[1].stride = -1;
    make(events, COUNT_OF(events));
    size_t top = heat.bands[0].rows - 1;
    cr_assert_eq(heat.bands[0].first_page, heap);
    cr_assert(heat.cells[top][10] > 0 && heat.cells[top][50] == 0);
    cr_assert(heat.cells[0][50] > 0 && heat.cells[0][10] == 0);
    cr_assert(touches_in_column(10) == 1000 && touches_in_column(50) == 1000);
}

Test(heat, the_idlest_of_many_processes_share_a_band)
{
    struct event events[100];
    for (uint32_t i = 0; i < COUNT_OF(events); i++)
        events[i] = touch(i + 1, heap, i == 70 ? 4000 : 10, 0);
    make(events, COUNT_OF(events));
    cr_assert_eq(heat.band_count, MOST_NAMED_BANDS + 1);
    cr_assert_eq(heat.bands[MOST_NAMED_BANDS - 1].process, 71);
    cr_assert_eq(heat.bands[MOST_NAMED_BANDS].regions, 100 - MOST_NAMED_BANDS);
    cr_assert_eq(touches_in_column(0), 4000 + 99 * 10);
}

Test(heat, billions_of_touches_keep_their_proportions)
{
    static struct event events[1 << 19];
    for (size_t i = 0; i < COUNT_OF(events); i++)
        events[i] = touch(1, i % 4 ? mappings : heap, MOST_PAGES_IN_EVENT, 0);
    make(events, COUNT_OF(events));
    cr_assert_eq(heat.band_count, 2);
    cr_assert_float_eq(heat.bands[0].share, 0.25, 0.01);
}

Test(heat, only_touches_count)
{
    struct event events[] = {{.page = heap, .count = GIB, .stride = 1, .kind = EVENT_DISCARD}};
    make(events, COUNT_OF(events));
    cr_assert_eq(heat.band_count, 0);
}
