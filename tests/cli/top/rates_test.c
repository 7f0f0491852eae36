#include "base/printable.h"
#include "base/units.h"
#include "rates.h"
#include "seeded.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

static struct job_status earlier;
static struct job_status later;

static void make_sound(struct job_status *job_status)
{
    *job_status = (struct job_status){.version = JOB_STATUS_VERSION, .server_count = MAX_SERVERS};
    for (size_t i = 0; i < MAX_SERVERS; i++)
        job_status->servers[i].transport = TRANSPORT_TCP;
}

static bool is_accepted(void)
{
    bool accepted = reading_accept(&later, sizeof later);
    make_sound(&later);
    return accepted;
}

Test(reading, what_is_out_of_range_is_refused)
{
    make_sound(&later);
    cr_assert(is_accepted());
    cr_assert_not(reading_accept(&later, sizeof later - 1));
    cr_assert_not(reading_accept(&later, sizeof later + 1));
    later.version++;
    cr_assert_not(is_accepted());
    later.server_count++;
    cr_assert_not(is_accepted());
    later.servers[MAX_SERVERS - 1].health = SERVER_HEALTHS;
    cr_assert_not(is_accepted());
    later.servers[0].transport = UINT32_MAX;
    cr_assert_not(is_accepted());
    later.tier_bytes[TIER_MEMORY] = UINT64_MAX;
    cr_assert_not(is_accepted());
    later.far_bytes = UINT64_MAX;
    cr_assert_not(is_accepted());
}

static void scribble(struct seeded *seeded, char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(1 + seeded_below(seeded, 255));
}

static void expect_printable(const char *text, size_t size)
{
    char copy[4 * COMMAND_BYTES];
    cr_assert_lt(strnlen(text, size), size);
    cr_assert_gt(strlen(text), size / 2);
    cr_assert_str_eq(printable_copy(copy, sizeof copy, text), text);
}

Test(reading, any_bytes_become_text)
{
    struct seeded seeded = {{8, 2, 1}};
    for (int round = 0; round < 100; round++) {
        make_sound(&later);
        char *address = later.servers[seeded_below(&seeded, MAX_SERVERS)].address;
        scribble(&seeded, later.command, COMMAND_BYTES);
        scribble(&seeded, later.spill_dir, COMMAND_BYTES);
        scribble(&seeded, address, ADDRESS_TEXT_BYTES);
        cr_assert(reading_accept(&later, sizeof later));
        expect_printable(later.command, COMMAND_BYTES);
        expect_printable(later.spill_dir, COMMAND_BYTES);
        expect_printable(address, ADDRESS_TEXT_BYTES);
    }
}

Test(reading, rates_leave_out_what_came_before)
{
    earlier.age = 10 * SECOND;
    counters_note_faults(&earlier.counters, 100000, 50 * MILLISECOND);
    counters_add(&earlier.counters, COUNT_PAGES_PREFETCHED, 5000);
    later = earlier;
    later.age += 2 * SECOND;
    counters_note_faults(&later.counters, 9800, 20 * MICROSECOND);
    counters_note_faults(&later.counters, 200, 1520 * MICROSECOND);
    counters_add(&later.counters, COUNT_PAGES_FETCHED, 512);
    counters_add(&later.counters, COUNT_PAGES_PREFETCHED, 400);
    counters_add(&later.counters, COUNT_PREFETCHES_USED, 300);

    struct rates rates = reading_compare(&earlier, &later);
    cr_assert_float_eq(rates.faults_per_second, 5000, 1e-6);
    cr_assert_float_eq(rates.fetched_bytes_per_second, MIB, 1e-6);
    cr_assert_float_eq(rates.p50_us, 20, 0.8);
    cr_assert_float_eq(rates.p99_us, 1520, 61);
    cr_assert_float_eq(rates.stall_share, 0.25, 1e-9);
    cr_assert_float_eq(rates.prefetch_accuracy, 0.75, 1e-9);
}

Test(reading, counts_that_fall_make_no_figures)
{
    counters_note_faults(&earlier.counters, 10, MICROSECOND);
    later.age = SECOND;
    struct rates rates = reading_compare(&earlier, &later);
    cr_assert_eq(rates.faults_per_second, 0);
    cr_assert(isnan(rates.p50_us) && isnan(rates.p99_us) && isnan(rates.prefetch_accuracy));
    cr_assert(isnan(reading_compare(&later, &earlier).faults_per_second));
}
