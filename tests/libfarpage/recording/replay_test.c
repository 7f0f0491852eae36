#include "../base/seeded.h"
#include "replay/forecast.h"

#include <criterion/criterion.h>
#include <math.h>

enum {
    BUDGET = 8192,
    HEAP = 3 * BUDGET,
    BASE = 1 << 20,
    ELSEWHERE = 1 << 22,
    MOST_EVENTS = 4096,
};

static struct event events[MOST_EVENTS];
static struct sample samples[2];
static struct recording recording = {
    .job = {.budget_pages = BUDGET, .window_pages = 32, .queue_depth = 64, .fault_threads = 1},
    .samples = samples,
    .sample_count = 2,
    .events = events,
    .sampling = 1,
};

static void add(enum event_kind kind, uint32_t process, uint64_t page, uint64_t count,
                uint64_t other)
{
    events[recording.event_count++] = (struct event){.kind = kind,
                                                     .process = process,
                                                     .page = page,
                                                     .count = count,
                                                     .other = other,
                                                     .stride = 1};
}

static void scan(uint32_t process, uint64_t base)
{
    for (uint64_t done = 0; done < HEAP; done += MOST_PAGES_IN_EVENT)
        add(EVENT_TOUCH, process, base + done, MOST_PAGES_IN_EVENT, 0);
}

static struct model_counts run(uint64_t budget, uint32_t window)
{
    struct replay *replay = replay_open(&recording);
    struct model_counts counts =
        replay_run(replay, (struct replay_settings){budget, window, 64, 1});
    free(replay);
    return counts;
}

static struct prediction predict(uint32_t window, double trip)
{
    struct forecast forecast;
    forecast_open(&forecast, &recording);
    struct replay_settings settings = replay_recorded_settings(&recording);
    settings.window = window;
    struct prediction prediction =
        forecast_predict(&forecast, settings, forecast_costs(&forecast, trip));
    forecast_close(&forecast);
    return prediction;
}

Test(replay, a_loop_misses_every_page_until_it_fits)
{
    scan(1, BASE);
    scan(1, BASE);
    cr_expect_eq(run(BUDGET, 1).demand_fetches, HEAP);
    cr_expect_lt(run(BUDGET, 32).demand_fetches, HEAP / 50);
    cr_expect_lt(run(BUDGET, 128).demand_fetches, run(BUDGET, 32).demand_fetches / 2);

    struct forecast forecast;
    forecast_open(&forecast, &recording);
    uint64_t ample = forecast_ample_budget(&forecast, replay_recorded_settings(&recording));
    forecast_close(&forecast);
    cr_expect_eq(run(ample, 32).fetched, 0);
    cr_expect_gt(run(ample * 4 / 5, 32).fetched, 0);
}

Test(replay, most_of_a_loop_that_is_a_little_too_long_comes_to_stay)
{
    enum {
        PASSES = 20
    };
    for (int pass = 0; pass <= PASSES; pass++)
        scan(1, BASE);
    cr_expect_lt(run(HEAP * 7 / 8, 32).fetched, PASSES * HEAP / 2);
}

Test(replay, discarded_pages_are_not_fetched)
{
    scan(1, BASE);
    add(EVENT_DISCARD, 1, BASE, HEAP / 2, 0);
    scan(1, BASE);
    cr_expect_eq(run(BUDGET, 1).fetched, HEAP / 2);
}

Test(replay, moved_pages_are_fetched_at_their_new_place)
{
    scan(1, BASE);
    add(EVENT_MOVE, 1, BASE, HEAP, ELSEWHERE);
    scan(1, ELSEWHERE);
    struct model_counts counts = run(BUDGET, 1);
    cr_expect_eq(counts.fetched, HEAP);
    cr_expect_eq(counts.peak_pages, HEAP);
}

Test(replay, a_child_fetches_its_parents_pages_and_gives_them_up_when_it_ends)
{
    scan(1, BASE);
    for (uint32_t child = 2; child <= 3; child++) {
        add(EVENT_FORK, child, 0, 1, 1);
        scan(child, BASE);
        add(EVENT_DISCARD, child, 0, PAGE_NUMBERS - 1, 0);
    }
    struct model_counts counts = run(BUDGET, 1);
    cr_expect_geq(counts.fetched, 2 * (HEAP - BUDGET));
    cr_expect_eq(counts.peak_pages, 2 * HEAP);
}

Test(replay, the_time_that_threads_wait_side_by_side_counts_once)
{
    samples[1] =
        (struct sample){.time = 10 * SECOND, .stall_time = 30 * SECOND, .user_time = 10 * SECOND};
    struct curve curve;
    forecast_curve(&recording, &curve);
    cr_expect_float_eq(curve.native_seconds, 2.5, 1e-6);

    samples[1] = (struct sample){.time = 10 * SECOND, .stall_time = SECOND, .user_time = SECOND};
    forecast_curve(&recording, &curve);
    cr_expect_float_eq(curve.native_seconds, 9, 1e-6);
}

Test(replay, a_scan_that_caught_up_with_prefetch_still_waited_for_each_lead)
{
    for (int i = 0; i < 4; i++)
        scan(1, BASE);
    struct model_counts replayed = run(BUDGET, 32);
    samples[1] = (struct sample){.time = SECOND,
                                 .stall_time = replayed.demand_fetches * MILLISECOND,
                                 .demand_fetches = replayed.demand_fetches / 4,
                                 .pages_fetched = replayed.fetched};
    struct prediction same = predict(32, MILLISECOND);
    struct prediction wider = predict(128, MILLISECOND);
    struct prediction none = predict(1, MILLISECOND);

    cr_expect_float_eq(same.demand_fetches, (double)samples[1].demand_fetches, 0.5);
    cr_expect_float_eq(none.demand_fetches, none.pages_fetched, 0.5);
    cr_expect_lt(wider.slowdown - 1, (same.slowdown - 1) / 2);
}

Test(replay, demand_fetches_that_a_replay_lacks_do_not_vanish_at_another_window)
{
    struct seeded seeded = {{3}};
    scan(1, BASE);
    scan(1, BASE);
    for (int i = 0; i < 2000; i++)
        add(EVENT_TOUCH, 1, BASE + seeded_below(&seeded, HEAP), 1, 0);
    struct model_counts replayed = run(BUDGET, 32);
    samples[1] = (struct sample){.time = SECOND,
                                 .stall_time = SECOND / 2,
                                 .demand_fetches = replayed.demand_fetches * 5 / 4,
                                 .pages_fetched = replayed.fetched};
    struct prediction same = predict(32, 100 * MICROSECOND);
    struct prediction narrower = predict(16, 100 * MICROSECOND);
    struct prediction none = predict(1, 100 * MICROSECOND);

    cr_expect_geq(narrower.demand_fetches, 0.99 * same.demand_fetches);
    cr_expect_geq(narrower.slowdown, 0.99 * same.slowdown);
    cr_expect_leq(none.demand_fetches, none.pages_fetched);
}

Test(replay, any_events_give_a_finite_curve)
{
    struct seeded seeded = {{11}};
    for (int round = 0; round < 8; round++) {
        recording.event_count = 0;
        recording.sampling = UINT64_C(1) << seeded_below(&seeded, 12);
        samples[1] = (struct sample){.time = seeded_below(&seeded, 3),
                                     .faults = UINT64_MAX * seeded_below(&seeded, 2)};
        for (uint32_t i = 0; i < 200; i++) {
            enum event_kind kind = (enum event_kind)seeded_below(&seeded, EVENT_KINDS);
            add(kind, 1 + (uint32_t)seeded_below(&seeded, 4), seeded_below(&seeded, HEAP),
                1 + seeded_below(&seeded, 1024),
                seeded_below(&seeded, kind == EVENT_MOVE ? HEAP : 5));
            events[i].found = (uint8_t)seeded_below(&seeded, FOUND_FAR + 1);
            events[i].tick = i * (uint32_t)seeded_below(&seeded, 3);
        }
        struct curve curve;
        forecast_curve(&recording, &curve);
        for (size_t i = 0; i < curve.count; i++)
            cr_assert(isfinite(curve.points[i].slowdown) && curve.points[i].slowdown >= 1);
    }
}
