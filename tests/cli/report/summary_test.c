#include "description.h"
#include "formats.h"

#include "base/units.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static struct sample totals;
static struct recording recording;
static struct summary summary;
static struct description description;

static void start(void)
{
    totals = (struct sample){.time = 10 * SECOND, .pages_written = 1000, .pages_fetched = 1000};
    recording = (struct recording){
        .job = {.servers = "node7", .budget_pages = 100 * MIB / PAGE_BYTES},
        .samples = &totals,
        .sample_count = 1,
        .sampling = 1,
        .traced_until = totals.time,
        .is_whole = true,
    };
}

TestSuite(summary, .init = start);

/* The slowdowns at 100, 200 and 350 MiB, of a job that fits 400. */
static enum verdict judge(double at_100, double at_200, double at_350)
{
    uint64_t pages = MIB / PAGE_BYTES;
    struct curve curve = {
        .points = {{.budget_pages = 100 * pages, .slowdown = at_100},
                   {.budget_pages = 200 * pages, .slowdown = at_200},
                   {.budget_pages = 350 * pages, .slowdown = at_350},
                   {.budget_pages = 400 * pages, .slowdown = 1}},
        .count = 4,
    };
    summary_make(&summary, &recording, &curve);
    description_make(&description, &summary);
    return summary.verdict;
}

Test(summary, the_verdict_follows_the_curve)
{
    cr_assert_eq(judge(1.4, 1.2, 1.1), VERDICT_SUITS);
    cr_assert_eq(judge(3, 1.4, 1.1), VERDICT_NEEDS_MORE);
    cr_assert(strstr(description.reason, "With 200 MiB, 50% of"), "%s", description.reason);
    cr_assert_eq(judge(3, 2, 1.1), VERDICT_COSTLY, "a saving of an eighth is not worth naming");
    totals.pages_written = totals.pages_fetched = 0;
    cr_assert_eq(judge(1, 1, 1), VERDICT_FITS);
}

Test(summary, only_a_noticeable_rise_counts)
{
    judge(3, 2, 2.05);
    cr_assert_not(summary.curve_rises);
    judge(3, 2, 2.5);
    cr_assert(summary.curve_rises);
    judge(2, 2.08, 2.16);
    cr_assert(summary.curve_rises, "small steps add up");
}

static void expect_in_text_and_page(const char *words, bool is_there)
{
    for (int is_page = 0; is_page <= 1; is_page++) {
        char *text;
        size_t bytes;
        FILE *out = open_memstream(&text, &bytes);
        cr_assert_not_null(out);
        if (is_page)
            cr_assert_eq(page_write(out, &summary), 0);
        else
            text_write(out, &summary);
        cr_assert_eq(fclose(out), 0);
        cr_expect_eq(strstr(text, words) != NULL, is_there, "'%s' in the %s", words,
                     is_page ? "page" : "text");
        free(text);
    }
}

Test(summary, the_text_and_the_page_both_explain_a_rise)
{
    judge(3, 2, 2.5);
    expect_in_text_and_page("rises in places", true);
    judge(3, 2, 1.5);
    expect_in_text_and_page("rises in places", false);
}

Test(summary, no_share_is_given_of_no_faults)
{
    judge(1, 1, 1);
    expect_in_text_and_page("of which", false);
    totals.faults = 1200;
    expect_in_text_and_page("1,200, of which none fetched", true);
    totals.demand_fetches = 7;
    expect_in_text_and_page("1,200, of which 7 fetched", true);
}

static void expect_only_caveat(const char *words)
{
    judge(2, 1, 1);
    cr_assert_eq(description.caveat_count, 1);
    cr_assert(strstr(description.caveats[0], words), "%s", description.caveats[0]);
    start();
}

Test(summary, each_shortcoming_is_named)
{
    judge(2, 1, 1);
    cr_assert_eq(description.caveat_count, 0);
    recording.is_whole = false;
    expect_only_caveat("cut short");
    recording.sampling = 16;
    expect_only_caveat("one part in 16");
    recording.traced_until = 4 * SECOND;
    expect_only_caveat("first 4 s was traced");
    totals.lost_events = 1234;
    expect_only_caveat("lacks 1,234 events");
    recording.job.servers[0] = '\0';
    expect_only_caveat("embedded store");
    recording.job.servers[0] = '\0';
    strcpy(recording.job.spill_dir, "/scratch");
    expect_only_caveat("on its disk");
    totals.peak_tier_bytes[TIER_DISK] = MIB;
    expect_only_caveat("no server could take");
}

Test(summary, a_peak_may_be_in_any_sample)
{
    struct sample samples[] = {{.local_pages = 9}, {.local_pages = 2, .far_pages = 7}, {0}};
    recording.samples = samples;
    recording.sample_count = COUNT_OF(samples);
    judge(1, 1, 1);
    cr_assert_eq(summary.peak_local_bytes, 9 * PAGE_BYTES);
    cr_assert_eq(summary.peak_far_bytes, 7 * PAGE_BYTES);
}

Test(summary, quantiles_and_ratios)
{
    struct latency_bucket latencies[] = {{5, 0}, {10, 600}, {20, 392}, {30, 6}, {40, 2}, {50, 0}};
    recording.latencies = latencies;
    recording.latency_count = COUNT_OF(latencies);
    totals.pages_prefetched = 200;
    totals.prefetches_used = 150;
    totals.tried_pages = 10;
    totals.tried_bytes = 4 * PAGE_BYTES;
    judge(2, 1, 1);
    cr_assert(summary.fault_p50 == 10 && summary.fault_p99 == 20 && summary.fault_p999 == 40);
    cr_assert_float_eq(summary.prefetch_accuracy, 0.75, 1e-9);
    cr_assert_float_eq(summary.compression_ratio, 2.5, 1e-9);
}
