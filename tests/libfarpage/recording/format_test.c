#include "../base/scratch.h"
#include "../base/seeded.h"
#include "base/units.h"
#include "recording/format.h"
#include "recording/recording_writer.h"
#include "recording/sampling.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define PATH "job.rec"

enum {
    SMALL_BUDGET = 4096,
    ROOM = 1 << 16
};

TestSuite(format, .init = scratch_enter, .fini = scratch_leave);

static struct error error;

static struct recording_writer *open_recording_writer(uint64_t budget_pages)
{
    struct recorded_job job = {.command = "sort 'é'",
                               .spill_dir = "/a\033b",
                               .budget_pages = budget_pages,
                               .window_pages = 32,
                               .queue_depth = 64,
                               .fault_threads = 2,
                               .data_chunks = 1};
    struct recording_writer *recording_writer;
    cr_assert_eq(recording_writer_open(PATH, &job, &recording_writer, &error), 0, "%s", error.text);
    return recording_writer;
}

static void finish(struct recording_writer *recording_writer, uint64_t time)
{
    recording_writer_add_sample(recording_writer, &(struct sample){.time = time,
                                                                   .faults = 7,
                                                                   .lost_events = 9,
                                                                   .tier_bytes = {1, 2, 3},
                                                                   .peak_tier_bytes = {4, 5, 6}});
    recording_writer_add_latencies(recording_writer, (struct latency_bucket[]){{100, 3}, {9000, 4}},
                                   2);
    recording_writer_add_end(recording_writer);
    cr_assert_eq(recording_writer_flush(recording_writer), 0);
    recording_writer_close(recording_writer);
}

static struct event random_event(struct seeded *seeded)
{
    struct event event = {
        .kind = (uint8_t)seeded_below(seeded, EVENT_KINDS),
        .page = (1 << 23) + seeded_below(seeded, UINT64_C(1) << seeded_below(seeded, 34)),
        .count = seeded_below(seeded, 2) ? 1 : 2 + seeded_below(seeded, MOST_PAGES_IN_EVENT - 1),
        .process = 1 + (uint32_t)seeded_below(seeded, 3),
        .millisecond = (uint32_t)seeded_below(seeded, 2) * UINT32_MAX,
        .tick = (uint32_t)seeded_below(seeded, 3),
        .stride = 1,
    };
    if (event.kind == EVENT_TOUCH && event.count > 1)
        event.stride =
            (int16_t)(seeded_below(seeded, 2 * LONGEST_EVENT_STRIDE + 1) - LONGEST_EVENT_STRIDE);
    else if (event.kind == EVENT_TOUCH)
        event.found = (uint8_t)seeded_below(seeded, FOUND_FAR + 1);
    if (event.kind >= EVENT_MOVE || event.found == FOUND_FAR)
        event.other = seeded_below(seeded, 1 << 30);
    return event;
}

static void write_random(size_t count, size_t per_sample)
{
    struct seeded seeded = {{8}};
    struct recording_writer *recording_writer = open_recording_writer(SMALL_BUDGET);
    for (size_t i = 1; i <= count; i++) {
        recording_writer_add_event(recording_writer, random_event(&seeded));
        if (i % per_sample == 0)
            recording_writer_add_sample(recording_writer, &(struct sample){.time = i});
    }
    finish(recording_writer, count);
}

static void expect_first_events(const struct recording *recording)
{
    struct seeded seeded = {{8}};
    for (size_t i = 0; i < recording->event_count; i++) {
        struct event expected = random_event(&seeded);
        cr_assert_arr_eq(&recording->events[i], &expected, sizeof expected, "event %zu", i);
    }
}

static size_t load(uint8_t bytes[ROOM])
{
    FILE *file = fopen(PATH, "re");
    size_t length = fread(bytes, 1, ROOM, file);
    fclose(file);
    cr_assert_lt(length, ROOM / 2);
    return length;
}

Test(format, what_is_written_is_read_back)
{
    write_random(10000, 7000);
    struct recording recording;
    cr_assert_eq(recording_read(PATH, &recording, &error), 0, "%s", error.text);
    cr_expect_str_eq(recording.job.command, "sort 'é'");
    cr_expect_str_eq(recording.job.spill_dir, "/a\\x1bb");
    cr_expect(recording.has_tiers);
    cr_expect_eq(recording_totals(&recording)->tier_bytes[TIER_DISK], 2);
    cr_expect_eq(recording_totals(&recording)->peak_tier_bytes[TIER_MEMORY], 6);
    cr_expect(recording.is_whole);
    cr_expect_eq(recording.sampling, 1);
    cr_expect_eq(recording.traced_until, 10000);
    cr_expect_eq(recording_totals(&recording)->lost_events, 9);
    cr_assert_eq(recording.latency_count, 2);
    cr_expect_eq(recording.latencies[1].time, 9000);
    cr_assert_eq(recording.event_count, 10000);
    expect_first_events(&recording);
    recording_free(&recording);
}

Test(format, a_file_cut_anywhere_opens_as_far_as_it_goes)
{
    static uint8_t bytes[ROOM];
    recording_writer_close(open_recording_writer(SMALL_BUDGET));
    size_t least = load(bytes);
    write_random(30, 10);
    size_t whole = load(bytes);
    size_t events = 0;
    for (size_t length = 0; length <= whole; length++) {
        struct recording recording;
        int status = recording_parse(bytes, length, &recording, &error);
        cr_assert_eq(status == 0, length >= least, "at %zu: %s", length, error.text);
        if (status < 0)
            continue;
        cr_assert_eq(recording.is_whole, length == whole);
        cr_assert_geq(recording.event_count, events);
        events = recording.event_count;
        expect_first_events(&recording);
        recording_free(&recording);
    }
    cr_expect_eq(events, 30);
}

Test(format, zeros_after_a_power_cut_are_no_damage)
{
    static uint8_t bytes[ROOM];
    write_random(30, 10);
    struct recording recording;
    cr_assert_eq(recording_parse(bytes, load(bytes) + PAGE_BYTES, &recording, &error), 0);
    cr_expect_not(recording.is_whole);
    cr_expect_eq(recording.event_count, 30);
    recording_free(&recording);
}

Test(format, any_changed_byte_is_refused)
{
    static uint8_t bytes[ROOM];
    struct seeded seeded = {{3}};
    write_random(30, 10);
    size_t length = load(bytes);
    for (size_t i = 0; i < length; i++) {
        struct recording recording;
        uint8_t original = bytes[i];
        bytes[i] ^= 1 << seeded_below(&seeded, 8);
        cr_assert_lt(recording_parse(bytes, length, &recording, &error), 0, "byte %zu", i);
        cr_assert(i <= sizeof RECORDING_MAGIC || strstr(error.text, "damaged"), "%s", error.text);
        bytes[i] = original;
    }
}

Test(format, a_later_version_is_refused_by_name)
{
    struct recording recording;
    scratch_write(PATH, RECORDING_MAGIC "2\n");
    cr_assert_eq(recording_read(PATH, &recording, &error), -ENOTSUP);
    cr_expect(strstr(error.text, "'job.rec': it has version 2"), "%s", error.text);
}

static void flood(uint64_t budget_pages, uint64_t touches, struct recording *recording)
{
    struct recording_writer *recording_writer = open_recording_writer(budget_pages);
    struct event scan = {.page = 1 << 20, .count = 1 << 20, .process = 1, .stride = 1};
    for (; scan.millisecond < touches / scan.count; scan.millisecond++)
        recording_writer_add_event(recording_writer, scan);
    finish(recording_writer, scan.millisecond * MILLISECOND);
    cr_assert_eq(recording_read(PATH, recording, &error), 0, "%s", error.text);
    cr_expect(recording->is_whole);
}

Test(format, a_long_trace_is_thinned_evenly_from_its_start)
{
    struct recording recording;
    flood(1 << 19, 10 << 20, &recording);
    cr_assert_eq(recording.sampling, 4);
    cr_expect_eq(recording.traced_until, recording_totals(&recording)->time);
    uint64_t touches[10] = {0};
    for (size_t i = 0; i < recording.event_count; i++)
        touches[recording.events[i].millisecond] += recording.events[i].count;
    for (size_t i = 0; i < COUNT_OF(touches); i++)
        cr_expect_eq(touches[i], (1 << 20) / 4);
    recording_free(&recording);
}

Test(format, a_trace_that_cannot_be_thinned_ends_and_the_samples_go_on)
{
    struct recording recording;
    flood(SMALL_BUDGET, 20 << 20, &recording);
    cr_expect_eq(recording.sampling, 1);
    cr_expect_eq(recording.traced_until, (MOST_TOUCHES >> 20) * MILLISECOND);
    cr_expect_eq(recording_totals(&recording)->time, 20 * MILLISECOND);
    recording_free(&recording);
}

Test(format, the_file_keeps_to_its_size)
{
    struct recording_writer *recording_writer = open_recording_writer(SMALL_BUDGET);
    for (uint64_t i = 0; i < RECORDING_MOST_BYTES / 20; i++)
        recording_writer_add_event(recording_writer, (struct event){.kind = EVENT_MOVE,
                                                                    .page = i % 2 << 33,
                                                                    .count = UINT64_C(1) << 33,
                                                                    .other = UINT64_C(1) << 33,
                                                                    .process = UINT32_MAX - i % 2,
                                                                    .stride = 1});
    finish(recording_writer, SECOND);
    struct stat file;
    cr_assert_eq(stat(PATH, &file), 0);
    cr_expect_gt((uint64_t)file.st_size, RECORDING_MOST_BYTES * 9 / 10);

    struct recording recording;
    cr_assert_eq(recording_read(PATH, &recording, &error), 0, "%s", error.text);
    cr_expect(recording.is_whole);
    cr_expect_eq(recording.traced_until, 0);
    recording_free(&recording);
}

Test(format, sampling_nests_and_closes_up)
{
    struct seeded seeded = {{5}};
    uint64_t kept = 0;
    for (int round = 0; round < 20 * PROPERTY_ROUNDS; round++) {
        unsigned level = 1 + (unsigned)seeded_below(&seeded, 4);
        uint64_t page = seeded_below(&seeded, PAGE_NUMBERS);
        bool keeps = sampling_keeps(level, page);
        kept += (uint64_t)keeps << level;
        cr_assert(!keeps || sampling_keeps(level - 1, page));
        cr_assert_eq(sampling_count_below(level, page + 1) - sampling_count_below(level, page),
                     (uint64_t)keeps);
    }
    cr_expect_float_eq((double)kept / (20 * PROPERTY_ROUNDS), 1, 0.05);
}
