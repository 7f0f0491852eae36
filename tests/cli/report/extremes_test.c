/* A recording is a file, so its numbers may be anything. */

#include "formats.h"

#include "base/units.h"
#include "seeded.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <string.h>

enum {
    ROUNDS = 300,
    MOST_SAMPLES = 600,
    MOST_BUCKETS = 20,
    MOST_EVENTS = 30,
    MOST_PAGE_BYTES = 400 * KIB,
};

static struct seeded seeded = {{8, 4, 1}};

static uint64_t any_number(void)
{
    static const uint64_t edges[] = {0, 0, 1, 2, UINT32_MAX, INT64_MAX, UINT64_MAX};
    return seeded_below(&seeded, 2)
               ? SEEDED_PICK(&seeded, edges)
               : seeded_below(&seeded, UINT64_MAX) >> seeded_below(&seeded, 64);
}

static size_t any_count(size_t most)
{
    return seeded_below(&seeded, seeded_below(&seeded, 2) ? 2 : most);
}

/* For a struct of nothing but 64-bit numbers. At times it is left all zero. */
static void scramble(void *numbers, size_t bytes)
{
    bool is_zero = seeded_below(&seeded, 5) == 0;
    for (size_t at = 0; at < bytes; at += sizeof(uint64_t))
        memcpy((char *)numbers + at, &(uint64_t){is_zero ? 0 : any_number()}, sizeof(uint64_t));
}

static struct recording any_recording(void)
{
    static struct sample samples[MOST_SAMPLES];
    static struct latency_bucket latencies[MOST_BUCKETS];
    static struct event events[MOST_EVENTS];
    struct recording recording = {
        .job = {.started_at = any_number(), .budget_pages = any_number()},
        .samples = samples,
        .sample_count = 1 + any_count(MOST_SAMPLES),
        .latencies = latencies,
        .latency_count = any_count(MOST_BUCKETS),
        .events = events,
        .event_count = any_count(MOST_EVENTS),
        .sampling = any_number(),
        .traced_until = any_number(),
        .has_tiers = seeded_below(&seeded, 2),
        .is_whole = seeded_below(&seeded, 2),
    };
    scramble(samples, recording.sample_count * sizeof *samples);
    scramble(latencies, sizeof latencies);
    for (size_t i = 0; i < recording.event_count; i++)
        events[i] = (struct event){
            .page = any_number(),
            .count = min_u64(any_number(), 64),
            .process = (uint32_t)any_number(),
            .millisecond = (uint32_t)any_number(),
            .stride = (int16_t)any_number(),
            .kind = seeded_below(&seeded, 2) ? EVENT_TOUCH : seeded_below(&seeded, EVENT_KINDS),
        };
    return recording;
}

static struct curve any_curve(void)
{
    struct curve curve = {.count = 1 + any_count(CURVE_POINTS),
                          .native_seconds = (double)any_number()};
    for (size_t i = 0; i < curve.count; i++)
        curve.points[i] = (struct prediction){.budget_pages = any_number(),
                                              .demand_fetches = (double)any_number(),
                                              .pages_fetched = (double)any_number(),
                                              .slowdown = 1 + (double)any_number()};
    return curve;
}

static int write_text(FILE *out, const struct summary *summary)
{
    text_write(out, summary);
    return 0;
}

/* The caller frees it. */
static char *render(int (*write)(FILE *, const struct summary *), const struct summary *summary)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    cr_assert_eq(write(out, summary), 0);
    fclose(out);
    cr_assert_lt(length, MOST_PAGE_BYTES);
    static const char *const faults[] = {"nan", "inf", "=\"-", ",-"};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        cr_assert_null(strstr(text, faults[i]), "%.80s", strstr(text, faults[i]));
    return text;
}

Test(extremes, any_numbers_give_a_finite_report)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct recording recording = any_recording();
        struct curve curve = any_curve();
        struct summary summary;
        summary_make(&summary, &recording, &curve);
        free(render(write_text, &summary));
        free(render(page_write, &summary));
        char *json = render(json_write, &summary);
        json_t *parsed = json_loads(json, 0, NULL);
        cr_assert_not_null(parsed, "%s", json);
        json_decref(parsed);
        free(json);
    }
}

Test(extremes, one_empty_sample_is_a_job_that_fitted_so_far)
{
    struct recording recording = {.job = {.budget_pages = GIB / PAGE_BYTES,
                                          .window_pages = 1,
                                          .queue_depth = 1,
                                          .fault_threads = 1,
                                          .data_chunks = 1},
                                  .samples = &(struct sample){0},
                                  .sample_count = 1,
                                  .sampling = 1};
    struct curve curve;
    forecast_curve(&recording, &curve);
    struct summary summary;
    summary_make(&summary, &recording, &curve);
    char *page = render(page_write, &summary);
    cr_assert(strstr(page, "has fitted its budget so far"));
    cr_assert(strstr(page, "No fault was timed") && strstr(page, "No touch was traced"));
    free(page);
}
