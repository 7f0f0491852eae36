#include "replay/forecast.h"

#include "pager/policy/budget_split.h"

#include <math.h>
#include <stdlib.h>

/*
 * The pager times a fault from when it reads it. The way there and back, which `farpage-bench
 * floor` measures, comes on top. The second is the least that copying and checking a page takes.
 */
#define UNTIMED_FAULT_COST (5.0 * MICROSECOND)
#define LEAST_PAGE_COST (0.5 * MICROSECOND)

/* So that a job which did nothing but wait for pages still has a finite slowdown. */
#define LEAST_NATIVE_SHARE 0.002

static double growth(uint64_t before, uint64_t after)
{
    return after > before ? (double)(after - before) : 0;
}

/*
 * Threads wait side by side, so the share of a stretch that paging took is its share of all that
 * they did. A stretch in which they did less than fill it was spent waiting for something else.
 */
static void split_run_time(struct forecast *forecast)
{
    enum {
        SAMPLES_PER_STRETCH = 8 /* The kernel counts user time in coarse steps. */
    };
    const struct recording *recording = forecast->recording;
    for (size_t i = 0; i + 1 < recording->sample_count; i += SAMPLES_PER_STRETCH) {
        const struct sample *from = &recording->samples[i];
        const struct sample *to =
            &recording->samples[min_u64(i + SAMPLES_PER_STRETCH, recording->sample_count - 1)];
        double length = growth(from->time, to->time);
        double paging = growth(from->stall_time, to->stall_time) +
                        growth(from->faults, to->faults) * UNTIMED_FAULT_COST;
        double all = fmax(length, paging + growth(from->user_time, to->user_time));
        forecast->paging_time += paging;
        forecast->paging_seconds += all > 0 ? length * paging / all / SECOND : 0;
    }
    double seconds = (double)max_u64(recording_totals(recording)->time, 1) / SECOND;
    forecast->native_seconds =
        fmax(seconds - forecast->paging_seconds, seconds * LEAST_NATIVE_SHARE);
}

void forecast_open(struct forecast *forecast, const struct recording *recording)
{
    *forecast = (struct forecast){.recording = recording, .replay = replay_open(recording)};
    forecast->as_recorded = replay_run(forecast->replay, replay_recorded_settings(recording));
    split_run_time(forecast);
}

void forecast_close(struct forecast *forecast)
{
    free(forecast->replay);
}

/* The slowest faults are those that fetched. The quicker of them waited for little else. */
static double judge_trip(const struct recording *recording)
{
    double wanted = 0.75 * (double)recording_totals(recording)->demand_fetches;
    for (size_t i = recording->latency_count; i-- > 0;) {
        wanted -= (double)recording->latencies[i].faults;
        if (wanted <= 0 || i == 0)
            return (double)recording->latencies[i].time;
    }
    return 0;
}

static double paging_time(const struct prediction *work, struct costs costs)
{
    return work->faults * costs.fault + work->round_trips * costs.trip +
           (work->pages_fetched + work->pages_written) * costs.page;
}

/* The replay's own errors largely cancel, when only its change from the recorded run is used. */
static double scaled(double recorded, uint64_t as_recorded, uint64_t replayed)
{
    return as_recorded > 0 ? recorded * (double)replayed / (double)as_recorded : (double)replayed;
}

/*
 * A replay's scan makes a demand fetch where its prefetch ends. A real one may catch up with pages
 * on their way instead, and wait as long, so the recorded demand fetches are no scale for this.
 */
static double replayed_trips(const struct forecast *forecast, const struct model_counts *counts)
{
    return scaled((double)recording_totals(forecast->recording)->pages_fetched,
                  forecast->as_recorded.fetched, counts->demand_fetches);
}

static struct prediction recorded_work(const struct forecast *forecast)
{
    const struct sample *totals = recording_totals(forecast->recording);
    return (struct prediction){
        .faults = (double)totals->faults,
        .demand_fetches = (double)totals->demand_fetches,
        .round_trips =
            fmax((double)totals->demand_fetches, replayed_trips(forecast, &forecast->as_recorded)),
        .pages_fetched = (double)totals->pages_fetched,
        .pages_written = (double)totals->pages_written};
}

struct costs forecast_costs(const struct forecast *forecast, double trip)
{
    struct prediction work = recorded_work(forecast);
    trip = trip > 0 ? trip : judge_trip(forecast->recording);
    struct costs costs = {.fault = UNTIMED_FAULT_COST, .trip = trip, .recorded_trip = trip};
    double pages = fmax(work.pages_fetched + work.pages_written, 1);
    costs.page = fmax((forecast->paging_time - paging_time(&work, costs)) / pages, LEAST_PAGE_COST);
    return costs;
}

struct prediction forecast_predict(const struct forecast *forecast, struct replay_settings settings,
                                   struct costs costs)
{
    const struct model_counts *base = &forecast->as_recorded;
    struct model_counts counts = replay_run(forecast->replay, settings);
    struct prediction recorded = recorded_work(forecast);
    struct prediction work = {
        .budget_pages = settings.budget,
        .faults = scaled(recorded.faults, base->faults, counts.faults),
        .demand_fetches =
            scaled(recorded.demand_fetches, base->demand_fetches, counts.demand_fetches),
        .pages_fetched = scaled(recorded.pages_fetched, base->fetched, counts.fetched),
        .pages_written = scaled(recorded.pages_written, base->gone_far, counts.gone_far),
    };
    work.round_trips =
        fmin(fmax(work.demand_fetches, replayed_trips(forecast, &counts)), work.pages_fetched);
    /* How often scans catch up is known only for the recorded window. */
    if (settings.window != forecast->recording->job.window_pages)
        work.demand_fetches = work.round_trips;
    /* A job that comes to fit takes its first touches in the kernel, as it does natively. */
    if (counts.gone_far == 0 && base->gone_far > 0)
        work.faults = 0;
    /* Costs that differ from the recorded ones count in full, and the rest as the run shows. */
    double recorded_time = paging_time(&recorded, forecast_costs(forecast, costs.recorded_trip));
    double seconds = recorded_time > 0
                         ? forecast->paging_seconds * paging_time(&work, costs) / recorded_time
                         : 0;
    work.slowdown = 1 + seconds / forecast->native_seconds;
    return work;
}

uint64_t forecast_ample_budget(const struct forecast *forecast, struct replay_settings settings)
{
    const struct recording *recording = forecast->recording;
    uint64_t footprint = forecast->replay->footprint;
    settings.budget = recording->job.budget_pages;
    /* The buffers grow with the budget, but more slowly. */
    for (uint64_t needed; (needed = footprint + replay_buffer_pages(recording, settings) +
                                    free_reserve_for(settings.budget)) > settings.budget;)
        settings.budget = needed;
    return settings.budget;
}

void forecast_curve(const struct recording *recording, struct curve *curve)
{
    struct forecast forecast;
    forecast_open(&forecast, recording);
    struct replay_settings settings = replay_recorded_settings(recording);
    struct costs costs = forecast_costs(&forecast, 0);
    uint64_t least = settings.budget;
    uint64_t span = forecast_ample_budget(&forecast, settings) - least;

    curve->native_seconds = forecast.native_seconds;
    curve->count = span >= CURVE_POINTS ? CURVE_POINTS : 1;
    for (size_t i = 0; i < curve->count; i++) {
        settings.budget = least + span * i / (CURVE_POINTS - 1);
        curve->points[i] = forecast_predict(&forecast, settings, costs);
    }
    forecast_close(&forecast);
}
