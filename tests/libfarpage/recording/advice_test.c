#include "../base/seeded.h"
#include "advice.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUDGET = 8192,
    SCANS = 2,
    EVENTS_PER_SCAN = 4,
};

static struct event events[SCANS * EVENTS_PER_SCAN];
static struct sample samples[] = {
    {0},
    {.time = SECOND, .threads = 64, .faults = 1000, .stall_time = 60 * SECOND, .user_time = SECOND},
};
static struct recording recording = {
    .job = {.budget_pages = BUDGET,
            .buffer_pages = BUDGET / 4,
            .window_pages = 32,
            .queue_depth = 64,
            .fault_threads = 4,
            .cpus = 128},
    .samples = samples,
    .sample_count = COUNT_OF(samples),
    .events = events,
    .event_count = COUNT_OF(events),
    .sampling = 1,
};

static struct sample *const totals = &samples[1];
static struct cluster cluster;
static uint32_t losses;
static struct advice advice;

static void ask(uint64_t budget, double max_slowdown)
{
    static const struct settings defaults = {.prefetch_pages = 32, .queue_depth = 64};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        events[i] = (struct event){.page = (1 + i % EVENTS_PER_SCAN) * MOST_PAGES_IN_EVENT,
                                   .count = MOST_PAGES_IN_EVENT,
                                   .process = 1,
                                   .stride = 1};
    json_decref(advice.settings);
    json_decref(advice.warnings);
    advice = advise(&recording, &cluster, &defaults, (struct goals){budget, max_slowdown, losses});
}

static const char *said_of(const char *variable, const char *key)
{
    for (size_t i = 0; i < json_array_size(advice.settings); i++) {
        const json_t *setting = json_array_get(advice.settings, i);
        if (strcmp(json_string_value(json_object_get(setting, "variable")), variable) == 0)
            return json_string_value(json_object_get(setting, key));
    }
    return "";
}

static uint32_t number_for(const char *variable)
{
    return (uint32_t)strtoul(said_of(variable, "value"), NULL, 10);
}

Test(advice, handlers_are_added_only_while_the_pager_would_accept_their_buffers)
{
    ask(BUDGET, 0);
    struct replay_settings advised = {BUDGET, number_for("FARPAGE_PREFETCH_PAGES"),
                                      number_for("FARPAGE_QUEUE_DEPTH"),
                                      number_for("FARPAGE_FAULT_THREADS")};
    cr_expect_geq(advised.fault_threads, 4);
    cr_expect_leq(replay_buffer_pages(&recording, advised), BUDGET / 2);

    ask(UINT64_C(64) * BUDGET, 0);
    cr_expect_eq(number_for("FARPAGE_FAULT_THREADS"), 60);
}

Test(advice, no_job_gets_fewer_handlers_than_the_default)
{
    for (totals->threads = 1; totals->threads <= 64; totals->threads *= 8) {
        for (uint64_t cpus = 1; cpus <= 8; cpus++) {
            recording.job.cpus = cpus;
            ask(BUDGET, 0);
            cr_expect_eq(number_for("FARPAGE_FAULT_THREADS"), settings_default_fault_threads(cpus));
        }
    }
}

Test(advice, a_slowdown_is_said_to_be_met_only_if_the_prediction_meets_it)
{
    ask(BUDGET, 1);
    cr_expect_eq(advice.prediction.slowdown, 1);
    cr_expect_not_null(strstr(said_of("FARPAGE_LOCAL_MEMORY", "reason"), "meet"));

    /* Nothing goes far, so more memory does not spare the first touches. */
    recording.job.budget_pages *= 64;
    ask(recording.job.budget_pages, 1);
    cr_assert_gt(advice.prediction.slowdown, 1);
    cr_expect_null(strstr(said_of("FARPAGE_LOCAL_MEMORY", "reason"), "meet"));
    cr_expect_not_null(strstr(json_string_value(json_array_get(advice.warnings, 1)), "No budget"));

    double within_reach = advice.prediction.slowdown * 1.001;
    ask(recording.job.budget_pages, within_reach);
    cr_expect_leq(advice.prediction.slowdown, within_reach);
    cr_expect_not_null(strstr(said_of("FARPAGE_LOCAL_MEMORY", "reason"), "meet"));
}

Test(advice, no_ratio_is_claimed_for_pages_that_were_never_tried)
{
    ask(BUDGET, 0);
    cr_expect_str_eq(said_of("FARPAGE_COMPRESS", "value"), "auto");
    cr_expect_null(strchr(said_of("FARPAGE_COMPRESS", "reason"), '%'));
}

static void expect_advice(const char *variable, const char *value, const char *words)
{
    cr_expect_str_eq(said_of(variable, "value"), value, "%s is %s, not %s", variable,
                     said_of(variable, "value"), value);
    cr_expect_not_null(strstr(said_of(variable, "reason"), words), "no '%s' in: %s", words,
                       said_of(variable, "reason"));
}

static void use_servers(size_t count, double latency, double rate)
{
    cluster = (struct cluster){.count = count,
                               .list = "tcp://node7:1",
                               .latency = latency,
                               .read_rate = rate,
                               .write_rate = rate,
                               .free_bytes = UINT64_C(1024) * MIB};
}

Test(advice, compression_goes_off_if_it_loses_time_and_the_servers_have_room)
{
    /* Halving 400 MB, out and back, takes 0.3 s. */
    totals->far_pages = totals->pages_written = totals->pages_fetched = 100000;
    totals->tried_pages = 100;
    totals->tried_bytes = totals->tried_pages * PAGE_BYTES / 2;
    totals->packing_time = totals->tried_pages * 2 * MICROSECOND;
    totals->unpacking_time = totals->tried_pages * MICROSECOND;
    use_servers(1, 5.0 * MICROSECOND, 1e10);
    ask(BUDGET, 0);
    expect_advice("FARPAGE_COMPRESS", "off", "takes 0.30 s and saves 0.04 s");

    cluster.free_bytes = totals->far_pages * PAGE_BYTES;
    ask(BUDGET, 0);
    expect_advice("FARPAGE_COMPRESS", "auto", "need the room");

    /* A loss of under 3% of the run does not unseat the default. */
    use_servers(1, 5.0 * MICROSECOND, 1.45e9);
    ask(BUDGET, 0);
    expect_advice("FARPAGE_COMPRESS", "auto", "saves 0.28 s");
}

Test(advice, the_queue_deepens_to_hold_the_waiting_faults_if_the_budget_allows)
{
    ask(UINT64_C(64) * BUDGET, 0);
    expect_advice("FARPAGE_QUEUE_DEPTH", "64", "Up to 60 threads");

    totals->threads = 256;
    totals->stall_time = 200 * SECOND;
    ask(UINT64_C(64) * BUDGET, 0);
    expect_advice("FARPAGE_QUEUE_DEPTH", "256", "Up to 200 threads");

    recording.job.buffer_pages = BUDGET / 3;
    ask(BUDGET, 0);
    expect_advice("FARPAGE_QUEUE_DEPTH", "64", "no room");
}

Test(advice, the_code_widens_only_as_far_as_the_lack_of_room_demands)
{
    /* With the margin, 4+2 takes 750 MiB, 5+2 takes 700 and 6+2 takes 667. */
    totals->far_pages = UINT64_C(400) * MIB / PAGE_BYTES;
    losses = 2;
    use_servers(8, 5.0 * MICROSECOND, 1e10);
    ask(BUDGET, 0);
    expect_advice("FARPAGE_REDUNDANCY", "4+2", "2 spare");

    cluster.free_bytes = UINT64_C(720) * MIB;
    ask(BUDGET, 0);
    expect_advice("FARPAGE_REDUNDANCY", "5+2", "lack room");

    cluster.free_bytes = UINT64_C(600) * MIB;
    ask(BUDGET, 0);
    expect_advice("FARPAGE_REDUNDANCY", "6+2", "0 spare");
    cr_expect_not_null(
        strstr(json_string_value(json_array_get(advice.warnings, 0)), "which have 600 MiB"));
}

Test(advice, a_run_on_the_disk_is_weak_evidence_for_servers)
{
    totals->peak_tier_bytes[TIER_DISK] = MIB;
    use_servers(1, 5.0 * MICROSECOND, 1e10);
    ask(BUDGET, 0);
    cr_expect_not_null(
        strstr(json_string_value(json_array_get(advice.warnings, 0)), "used the disk"));
}

Test(advice, a_scan_gets_larger_requests_only_if_round_trips_are_slow)
{
    /* Two handlers leave room for larger buffers. */
    recording.job.cpus = 2;
    totals->threads = 1;
    totals->stall_time = SECOND / 2;
    totals->demand_fetches = 500;
    totals->pages_written = totals->pages_fetched = 16000;
    use_servers(1, 1000.0 * MICROSECOND, 1e10);
    ask(BUDGET, 0);
    expect_advice("FARPAGE_PREFETCH", "on", "");
    cr_expect_gt(number_for("FARPAGE_PREFETCH_PAGES"), 32, "%s",
                 said_of("FARPAGE_PREFETCH_PAGES", "value"));
    cr_expect_not_null(strstr(said_of("FARPAGE_PREFETCH_PAGES", "reason"), "shorter than with 32"));

    use_servers(1, 5.0 * MICROSECOND, 1e10);
    ask(BUDGET, 0);
    expect_advice("FARPAGE_PREFETCH_PAGES", "32", "No other size");
}

Test(advice, requests_do_not_shrink_for_the_room_that_their_buffers_would_free)
{
    /* A loop in an order with no stride, which misses always or never by a few pages of room. */
    enum {
        LAPS = 8
    };
    static struct event scattered[LAPS * BUDGET];
    struct replay_settings settings = replay_recorded_settings(&recording);
    uint64_t length = BUDGET - replay_buffer_pages(&recording, settings) + 256;
    for (uint64_t i = 0; i < LAPS * length; i++)
        scattered[i] = (struct event){.page = (1 + i % length) * 2 * LONGEST_EVENT_STRIDE,
                                      .count = 1,
                                      .process = 1,
                                      .stride = 1};
    recording.events = scattered;
    recording.event_count = LAPS * length;
    totals->pages_fetched = totals->demand_fetches = totals->faults = (LAPS - 1) * length;
    totals->stall_time = 2 * SECOND;
    ask(BUDGET, 0);
    expect_advice("FARPAGE_PREFETCH", "on", "");
    expect_advice("FARPAGE_PREFETCH_PAGES", "32", "No other size");
}

/* The misses of a job that reads at random from a heap a little larger than its budget. */
static void record_random_reads(uint32_t window)
{
    enum {
        HEAP = BUDGET * 5 / 4,
        READS = 8 * HEAP
    };
    static struct event misses[READS];
    struct seeded seeded = {{1}};
    recording.job.window_pages = window;
    struct model model = {.shape = replay_shape(&recording, replay_recorded_settings(&recording))};
    struct model_process *process = model_find(&model, 1, true);
    recording.events = misses;
    recording.event_count = 0;
    for (uint64_t i = 0; i < READS; i++) {
        uint64_t page = 1 + (i < HEAP ? i : seeded_below(&seeded, HEAP));
        uint64_t faults = model.counts.faults;
        model_touch(&model, process, page, false);
        if (i < HEAP || model.counts.faults > faults)
            misses[recording.event_count++] =
                (struct event){.page = page, .count = 1, .process = 1, .stride = 1};
    }
    totals->faults = model.counts.faults;
    totals->demand_fetches = model.counts.demand_fetches;
    totals->pages_fetched = model.counts.fetched;
    totals->threads = 1;
    totals->stall_time = 2 * SECOND;
    model_destroy(&model);
}

static double number_in_prefetch_reason(const char *preceding)
{
    const char *words = strstr(said_of("FARPAGE_PREFETCH", "reason"), preceding);
    cr_assert_not_null(words);
    return strtod(words + strlen(preceding), NULL);
}

Test(advice, a_job_that_hardly_prefetches_gains_nothing_from_another_size)
{
    record_random_reads(32);
    ask(BUDGET, 0);
    expect_advice("FARPAGE_PREFETCH_PAGES", "32", "No other size");
    uint64_t prefetched = totals->pages_fetched - totals->demand_fetches;
    cr_expect_geq(number_in_prefetch_reason("and for"),
                  (double)(totals->demand_fetches - 2 * prefetched));
}

Test(advice, a_job_that_was_recorded_without_prefetch_is_told_its_own_fetches)
{
    record_random_reads(1);
    ask(BUDGET, 0);
    expect_advice("FARPAGE_PREFETCH", "off", "No size of request");
    cr_expect_eq(number_in_prefetch_reason("wait for"), (double)totals->demand_fetches);
}

Test(advice, a_tight_budget_gets_no_more_buffers_than_it_was_recorded_with)
{
    recording.job.buffer_pages = BUDGET / 2 - 1;
    recording.job.fault_threads = 1;
    recording.job.window_pages = 4;
    recording.job.queue_depth = 24;
    ask(BUDGET, 0);
    expect_advice("FARPAGE_FAULT_THREADS", "1", "no room");
    expect_advice("FARPAGE_QUEUE_DEPTH", "24", "no room");
    expect_advice("FARPAGE_PREFETCH", "on", "");
    expect_advice("FARPAGE_PREFETCH_PAGES", "4", "8 pages or more were not tried");

    ask(UINT64_C(64) * BUDGET, 0);
    cr_expect_geq(number_for("FARPAGE_FAULT_THREADS"), 4);
    cr_expect_null(strstr(said_of("FARPAGE_PREFETCH_PAGES", "reason"), "not tried"));
}

Test(advice, a_scan_is_left_without_prefetch_only_for_lack_of_room_and_is_told_so)
{
    recording.job.window_pages = 1;
    recording.job.buffer_pages = BUDGET / 2 - 1;
    totals->threads = 1;
    totals->stall_time = SECOND / 2;
    totals->faults = totals->demand_fetches = totals->pages_fetched = 16000;
    use_servers(1, 20.0 * MICROSECOND, 1e10);
    ask(BUDGET, 0);
    expect_advice("FARPAGE_PREFETCH", "off", "8 pages or more were not tried");

    /* Room for small requests, but not for the default. */
    struct replay_settings recorded = replay_recorded_settings(&recording);
    struct replay_settings small = recorded;
    small.window = 8;
    recording.job.buffer_pages = BUDGET / 3 - (replay_buffer_pages(&recording, small) -
                                               replay_buffer_pages(&recording, recorded));
    ask(BUDGET, 0);
    expect_advice("FARPAGE_PREFETCH", "on", "");
    expect_advice("FARPAGE_PREFETCH_PAGES", "8",
                  "shorter than without prefetch. Requests of 16 pages or more were not tried");
}

Test(advice, few_waiting_threads_are_told_in_words)
{
    totals->stall_time = SECOND / 2;
    ask(BUDGET, 0);
    expect_advice("FARPAGE_QUEUE_DEPTH", "64", "At most one thread waited");
    totals->stall_time = 0;
    ask(BUDGET, 0);
    expect_advice("FARPAGE_FAULT_THREADS", "4", "No thread waited");
}
