#include "advice.h"

#include "base/quantity.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A default gives way only to a gain that stands clear of the forecast's own error. */
#define LEAST_GAIN 0.03

/* What compaction leaves between pages, and what is borrowed ahead. */
#define ROOM_MARGIN 1.25

enum {
    PAGES_PER_MIB = MIB / PAGE_BYTES,
    USUAL_DATA_CHUNKS = 4,
    BUDGET_STEPS = 8,
    BUDGET_HALVINGS = 5,
};

/* Each choice is made with those before it in force. */
struct tuner {
    const struct recording *recording;
    const struct sample *totals;
    const struct cluster *cluster;
    struct forecast forecast;
    uint64_t peak_far_pages;
    uint64_t peak_threads;
    double peak_waiting; /* Threads, as a mean between two samples. */
    struct replay_settings chosen;
    struct costs costs;
    struct code code;
    struct advice advice;
};

__attribute__((format(printf, 4, 5))) static void suggest(struct tuner *tuner, const char *variable,
                                                          json_t *value, const char *reason, ...)
{
    va_list arguments;
    va_start(arguments, reason);
    json_array_append_new(tuner->advice.settings,
                          json_pack("{sssoso}", "variable", variable, "value", value, "reason",
                                    json_vsprintf(reason, arguments)));
    va_end(arguments);
}

static void warn(struct tuner *tuner, json_t *text)
{
    json_array_append_new(tuner->advice.warnings, text);
}

static struct prediction predict(const struct tuner *tuner, struct replay_settings settings)
{
    return forecast_predict(&tuner->forecast, settings, tuner->costs);
}

/* The pager refuses buffers of over half the budget, and a replay knows only most of them. */
static bool buffers_fit(const struct tuner *tuner, struct replay_settings settings)
{
    return replay_buffer_pages(tuner->recording, settings) <= settings.budget / 3;
}

static double packed_share(const struct sample *totals)
{
    return totals->tried_pages > 0
               ? fmin((double)totals->tried_bytes / (double)totals->tried_pages / PAGE_BYTES, 1)
               : 1;
}

static void find_peaks(struct tuner *tuner)
{
    for (size_t i = 1; i < tuner->recording->sample_count; i++) {
        const struct sample *sample = &tuner->recording->samples[i];
        tuner->peak_far_pages = max_u64(tuner->peak_far_pages, sample->far_pages);
        tuner->peak_threads = max_u64(tuner->peak_threads, sample->threads);
        if (sample->time > sample[-1].time && sample->stall_time > sample[-1].stall_time)
            tuner->peak_waiting =
                fmax(tuner->peak_waiting, (double)(sample->stall_time - sample[-1].stall_time) /
                                              (double)(sample->time - sample[-1].time));
    }
}

/* On the servers, if pages shrink to `share` of their size. */
static double room_needed(const struct tuner *tuner, struct code code, double share)
{
    return (double)tuner->peak_far_pages * PAGE_BYTES * share * ROOM_MARGIN *
           (code.data + code.parity) / code.data;
}

static void choose_transport(struct tuner *tuner)
{
    const struct cluster *cluster = tuner->cluster;
    bool as_recorded = strcmp(cluster->list, tuner->recording->job.servers) == 0;
    tuner->costs = forecast_costs(&tuner->forecast, as_recorded ? cluster->latency : 0);
    if (cluster->count == 0) {
        warn(tuner, json_string("No --servers were measured, so this is for the recorded store."));
        return;
    }
    tuner->costs.trip = cluster->latency;
    if (!as_recorded)
        tuner->costs.page = fmax(tuner->costs.page, PAGE_BYTES * packed_share(tuner->totals) *
                                                        SECOND / cluster->read_rate);

    suggest(tuner, "FARPAGE_SERVERS", json_string(cluster->list),
            "A page comes in %.0f us, and a stream at %s/s. %s", cluster->latency / MICROSECOND,
            SIZE_TEXT((uint64_t)cluster->read_rate),
            cluster->compared == 0    ? "There was no other transport to try."
            : cluster->over_rdma == 0 ? "TCP is faster than RDMA for this job."
            : cluster->over_rdma == cluster->count
                ? "RDMA is faster than TCP for this job."
                : "Each server gets the transport that is faster for this job.");
}

static void choose_code(struct tuner *tuner, uint32_t losses)
{
    const struct cluster *cluster = tuner->cluster;
    struct code *code = &tuner->code;
    *code = (struct code){1, losses};
    if (cluster->count == 0)
        return;
    if (losses == 0) {
        suggest(tuner, "FARPAGE_REDUNDANCY", json_string("none"),
                "Losing a server would end the job. --survive 1 guards against that.");
        return;
    }

    /* A spare lets repair restore the redundancy. A wider code saves room, but decodes slowly. */
    uint32_t widest = (uint32_t)min_u64(cluster->count - losses, MAX_DATA_CHUNKS);
    code->data = (uint32_t)min_u64(widest > 2 ? widest - 1 : widest, USUAL_DATA_CHUNKS);
    uint32_t usual = code->data;
    while (code->data < widest &&
           room_needed(tuner, *code, packed_share(tuner->totals)) > (double)cluster->free_bytes)
        code->data++;
    suggest(
        tuner, "FARPAGE_REDUNDANCY",
        code->data + losses == 2 ? json_string("mirror")
                                 : json_sprintf("%u+%u", code->data, losses),
        "It survives the loss of %u of the %zu servers, in %.2f times the room, with %zu spare.%s",
        losses, cluster->count, (double)(code->data + losses) / code->data,
        cluster->count - code->data - losses,
        code->data > usual ? " The servers lack room for a narrower code." : "");
}

/* The defaults, unless their buffers might be refused where the recorded ones were not. */
static void choose_start(struct tuner *tuner, const struct settings *defaults, uint64_t budget)
{
    const struct recording *recording = tuner->recording;
    struct replay_settings recorded = replay_recorded_settings(recording);
    recorded.budget = budget;
    tuner->chosen = (struct replay_settings){budget, settings_prefetch_pages(defaults, budget),
                                             defaults->queue_depth,
                                             settings_default_fault_threads(recording->job.cpus)};
    if (buffers_fit(tuner, tuner->chosen) ||
        replay_buffer_pages(recording, tuner->chosen) <= replay_buffer_pages(recording, recorded))
        return;
    tuner->chosen = recorded;
    warn(tuner, json_string("The budget has little room for the default buffers, so the recorded "
                            "threads, queue depth and prefetch stand in for the defaults."));
}

/* Even a job with one thread gets no fewer handlers: it can be slower with one. */
static void choose_concurrency(struct tuner *tuner)
{
    const struct replay_settings usual = tuner->chosen;
    double waiting = fmin(tuner->peak_waiting, (double)tuner->peak_threads);
    uint64_t cpus = tuner->recording->job.cpus;
    uint32_t *handlers = &tuner->chosen.fault_threads;
    uint32_t *depth = &tuner->chosen.queue_depth;
    const char *waited = waiting > 1
                             ? SHORT_TEXT("Up to %.0f threads waited at once", ceil(waiting))
                         : waiting > 0 ? "At most one thread waited at a time"
                                       : "No thread waited";

    *handlers = (uint32_t)fmax(*handlers, fmin(fmin(waiting, (double)cpus / 2), MAX_FAULT_THREADS));
    uint32_t wanted = *handlers;
    while (*handlers > usual.fault_threads && !buffers_fit(tuner, tuner->chosen))
        --*handlers;
    suggest(tuner, "FARPAGE_FAULT_THREADS", json_sprintf("%u", *handlers),
            "%s, and a busy handler takes a CPU, of which the job has %" PRIu64 ".%s", waited, cpus,
            *handlers < wanted              ? " The budget has no room for the buffers of more."
            : wanted == usual.fault_threads ? " So there is no call to add any."
                                            : "");

    while (*depth < waiting && *depth < MAX_QUEUE_DEPTH)
        *depth = (uint32_t)min_u64(UINT64_C(2) * *depth, MAX_QUEUE_DEPTH);
    uint32_t wanted_depth = *depth;
    while (*depth > usual.queue_depth && !buffers_fit(tuner, tuner->chosen))
        *depth = (uint32_t)max_u64(*depth / 2, usual.queue_depth);
    suggest(tuner, "FARPAGE_QUEUE_DEPTH", json_sprintf("%u", *depth),
            "%s, and each fault takes one place in the queue.%s", waited,
            *depth < wanted_depth ? " The budget has no room for the buffers of more." : "");
}

static void choose_compression(struct tuner *tuner)
{
    const struct cluster *cluster = tuner->cluster;
    const struct sample *totals = tuner->totals;
    double share = packed_share(totals);
    if (totals->tried_pages == 0) {
        suggest(tuner, "FARPAGE_COMPRESS", json_string("auto"),
                "No page was tried, and auto compresses only while that saves room.");
        return;
    }
    if (cluster->count == 0 || share > 0.9) {
        suggest(tuner, "FARPAGE_COMPRESS", json_string("auto"),
                "Pages shrink to %.0f%%, and auto compresses only while that saves room.",
                100 * share);
        return;
    }

    double written = (double)totals->pages_written;
    double fetched = (double)totals->pages_fetched;
    double spent =
        (written * (double)totals->packing_time + fetched * (double)totals->unpacking_time) /
        (double)totals->tried_pages / SECOND;
    double copies = (double)(tuner->code.data + tuner->code.parity) / tuner->code.data;
    double saved = (1 - share) * PAGE_BYTES *
                   (written * copies / cluster->write_rate + fetched / cluster->read_rate);
    bool has_room = room_needed(tuner, tuner->code, 1) <= (double)cluster->free_bytes;
    bool is_off = has_room && spent - saved > LEAST_GAIN * (double)totals->time / SECOND;
    suggest(tuner, "FARPAGE_COMPRESS", json_string(is_off ? "off" : "auto"),
            "Pages shrink to %.0f%%, which takes %.2f s and saves %.2f s on the link.%s",
            100 * share, spent, saved, has_room ? "" : " The servers need the room.");

    int change = (tuner->recording->job.compression == COMPRESS_OFF) - (int)is_off;
    tuner->costs.page =
        fmax(tuner->costs.page / 2,
             tuner->costs.page + change * (spent - saved) * SECOND / fmax(written + fetched, 1));
}

static double prefetched_share(const struct prediction *prediction)
{
    return 1 - fmax(prediction->demand_fetches, 1) / fmax(prediction->pages_fetched, 1);
}

/* What other sizes of request are held against. */
struct yardstick {
    struct replay_settings settings;
    struct prediction work;
};

/*
 * A trace holds only misses, so a replay that strays from the job's course loses some by chance,
 * and overrates the first bit of added room. So smaller requests get no credit for the buffers that
 * they free, and no size saves more than the prefetched pages and as many that those displace.
 */
static struct prediction predict_window(const struct tuner *tuner, const struct yardstick *base,
                                        uint32_t window)
{
    struct replay_settings settings = base->settings;
    if (window == settings.window)
        return base->work;
    settings.window = window;
    if (window < base->settings.window)
        settings.budget -= min_u64(replay_buffer_pages(tuner->recording, base->settings) -
                                       replay_buffer_pages(tuner->recording, settings),
                                   settings.budget / 2);
    struct prediction work = predict(tuner, settings);
    double least = 1 - 2 * fmax(prefetched_share(&work), prefetched_share(&base->work));
    work.slowdown = fmax(work.slowdown, 1 + least * (base->work.slowdown - 1));
    work.demand_fetches = fmax(work.demand_fetches, least * base->work.demand_fetches);
    return work;
}

static void choose_prefetch(struct tuner *tuner, const struct settings *defaults)
{
    static const uint32_t windows[] = {1, 8, 16, 32, 64, 128, 256};
    const uint32_t usual = tuner->chosen.window;
    struct yardstick base = {.settings = tuner->chosen};
    base.settings.window = (uint32_t)min_u64(usual, tuner->recording->job.window_pages);
    base.work = predict(tuner, base.settings);
    const struct prediction with_usual = predict_window(tuner, &base, usual);
    const struct prediction without = usual == 1 ? with_usual : predict_window(tuner, &base, 1);
    struct prediction with_best = with_usual;
    uint32_t best = usual;
    char untried[96] = "";
    for (size_t i = 0; i < COUNT_OF(windows) && !*untried; i++) {
        struct replay_settings settings = tuner->chosen;
        settings.window = windows[i];
        if (windows[i] != usual && buffers_fit(tuner, settings)) {
            struct prediction work =
                windows[i] == 1 ? without : predict_window(tuner, &base, windows[i]);
            if (work.slowdown < fmin(with_best.slowdown, (1 - LEAST_GAIN) * with_usual.slowdown)) {
                with_best = work;
                best = windows[i];
            }
        } else if (windows[i] > usual) {
            snprintf(untried, sizeof untried,
                     " Requests of %u pages or more were not tried, for lack of room.", windows[i]);
        }
    }

    double gain = 100 * (1 - with_best.slowdown / with_usual.slowdown);
    if (best == 1) {
        suggest(tuner, "FARPAGE_PREFETCH", json_string("off"),
                "No size of request that fits the budget is predicted to be faster, and the job "
                "would wait for %.0f fetches.%s",
                with_best.demand_fetches, untried);
        suggest(tuner, "FARPAGE_PREFETCH_PAGES",
                json_sprintf("%u", settings_prefetch_pages(defaults, tuner->chosen.budget)),
                "The default, which has no effect without prefetch.");
    } else {
        suggest(tuner, "FARPAGE_PREFETCH", json_string("on"),
                "The job would wait for %.0f fetches with it, and for %.0f without.%s",
                with_best.demand_fetches, without.demand_fetches,
                without.demand_fetches < with_best.demand_fetches
                    ? " Going without would gain too little time."
                    : "");
        if (best == usual)
            suggest(tuner, "FARPAGE_PREFETCH_PAGES", json_sprintf("%u", best),
                    "No other size of request is predicted to gain %.0f%%.%s", 100 * LEAST_GAIN,
                    untried);
        else
            suggest(tuner, "FARPAGE_PREFETCH_PAGES", json_sprintf("%u", best),
                    "The run is predicted to be %.0f%% shorter than %s.%s", gain,
                    usual == 1 ? "without prefetch" : SHORT_TEXT("with %u", usual), untried);
    }
    tuner->chosen.window = best;
}

static uint64_t whole_mebibytes(uint64_t pages)
{
    return (pages + PAGES_PER_MIB - 1) / PAGES_PER_MIB * PAGES_PER_MIB;
}

static bool meets(const struct tuner *tuner, uint64_t budget, double max_slowdown)
{
    struct replay_settings settings = tuner->chosen;
    settings.budget = whole_mebibytes(budget);
    return predict(tuner, settings).slowdown <= max_slowdown;
}

/* More memory can mean more misses, so it steps up from below before it halves. */
static uint64_t least_budget(const struct tuner *tuner, double max_slowdown)
{
    uint64_t least = tuner->chosen.budget;
    uint64_t span = max_u64(forecast_ample_budget(&tuner->forecast, tuner->chosen), least) - least;
    uint64_t steps = 1;
    while (steps < BUDGET_STEPS && !meets(tuner, least + span * steps / BUDGET_STEPS, max_slowdown))
        steps++;
    uint64_t low = least + span * (steps - 1) / BUDGET_STEPS;
    uint64_t high = least + span * steps / BUDGET_STEPS;
    for (int i = 0; i < BUDGET_HALVINGS; i++) {
        uint64_t middle = (low + high) / 2;
        *(meets(tuner, middle, max_slowdown) ? &high : &low) = middle;
    }
    return whole_mebibytes(high);
}

static void choose_budget(struct tuner *tuner, double max_slowdown)
{
    uint64_t *budget = &tuner->chosen.budget;
    /* A job that fitted may have had the default budget, which should go on adapting. */
    if (tuner->forecast.as_recorded.peak_pages == 0 &&
        *budget == tuner->recording->job.budget_pages)
        return;
    bool is_enough = max_slowdown == 0 || predict(tuner, tuner->chosen).slowdown <= max_slowdown;
    if (!is_enough)
        *budget = least_budget(tuner, max_slowdown);
    bool is_met = is_enough || meets(tuner, *budget, max_slowdown);
    json_t *value = *budget % PAGES_PER_MIB == 0
                        ? json_sprintf("%" PRIu64 "M", *budget / PAGES_PER_MIB)
                        : json_sprintf("%" PRIu64 "K", *budget * (PAGE_BYTES / KIB));
    if (max_slowdown == 0)
        suggest(tuner, "FARPAGE_LOCAL_MEMORY", value,
                "%s. --max-slowdown finds the least that is fast enough.",
                *budget == tuner->recording->job.budget_pages ? "As recorded" : "As given");
    else if (is_enough)
        suggest(tuner, "FARPAGE_LOCAL_MEMORY", value,
                "The recorded budget meets a slowdown of %g. Less may too, but only a recording "
                "with less can tell.",
                max_slowdown);
    else if (is_met)
        suggest(tuner, "FARPAGE_LOCAL_MEMORY", value,
                "The least that is predicted to meet a slowdown of %g.", max_slowdown);
    else
        suggest(tuner, "FARPAGE_LOCAL_MEMORY", value, "This holds the whole job.");
    if (!is_met)
        warn(tuner, json_sprintf("No budget is predicted to meet a slowdown of %g.", max_slowdown));
}

static void warn_of_limits(struct tuner *tuner)
{
    const struct recording *recording = tuner->recording;
    double room = room_needed(tuner, tuner->code, packed_share(tuner->totals));
    if (tuner->cluster->count > 0 && room > (double)tuner->cluster->free_bytes)
        warn(tuner, json_sprintf("The recorded run needs about %s on the servers, which have %s. "
                                 "The rest would go to this machine's disk, or wait for room.",
                                 SIZE_TEXT((uint64_t)fmin(room, 0x1p63)),
                                 SIZE_TEXT(tuner->cluster->free_bytes)));
    if (tuner->cluster->count > 0 && tuner->totals->peak_tier_bytes[TIER_DISK] > 0)
        warn(tuner, json_string("The recorded run used the disk, whose speed sways these "
                                "predictions. Record it with servers that take all its pages."));
    if (tuner->totals->pages_fetched == 0)
        warn(tuner, json_string("The job fetched no page, so there is little to go by. Record it "
                                "with less --local-memory."));
    if (!recording->is_whole || recording->traced_until < tuner->totals->time ||
        tuner->totals->lost_events > 0)
        warn(tuner, json_string("The recording covers only part of the job."));
}

struct advice advise(const struct recording *recording, const struct cluster *cluster,
                     const struct settings *defaults, struct goals goals)
{
    struct tuner tuner = {
        .recording = recording,
        .totals = recording_totals(recording),
        .cluster = cluster,
        .advice = {.settings = json_array(), .warnings = json_array()},
    };
    forecast_open(&tuner.forecast, recording);
    find_peaks(&tuner);
    choose_transport(&tuner);
    choose_code(&tuner, goals.losses);
    choose_start(&tuner, defaults, goals.budget_pages);
    choose_concurrency(&tuner);
    choose_compression(&tuner);
    choose_prefetch(&tuner, defaults);
    choose_budget(&tuner, goals.max_slowdown);
    warn_of_limits(&tuner);
    tuner.advice.prediction = predict(&tuner, tuner.chosen);
    tuner.advice.native_seconds = tuner.forecast.native_seconds;
    forecast_close(&tuner.forecast);
    return tuner.advice;
}
