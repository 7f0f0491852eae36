#pragma once

#include "replay/replay.h"

/* What a recorded job would do with other settings, by a replay through the pager's policies. */

/* What paging costs a job, in nanoseconds. */
struct costs {
    double fault; /* Any fault. */
    double trip;  /* The wait for a server, when a fault has to fetch. */
    double page;  /* Each page that is fetched, or leaves for the store. */
    double recorded_trip;
};

struct forecast {
    const struct recording *recording;
    struct replay *replay;
    struct model_counts as_recorded; /* What a replay makes of the job's own settings. */
    double paging_time;              /* Summed over threads. */
    double paging_seconds;           /* By how much that lengthened the run. */
    double native_seconds;
};

struct prediction {
    uint64_t budget_pages;
    double faults;
    double demand_fetches;
    double round_trips; /* That were waited for: those, and pages that were already on their way. */
    double pages_fetched;
    double pages_written;
    double slowdown; /* The run time, over that with all memory local. */
};

/* The recording must outlive it. */
void forecast_open(struct forecast *forecast, const struct recording *recording);
void forecast_close(struct forecast *forecast);

/* The costs that explain the recorded run, given its round trip. 0: judge that by its faults. */
struct costs forecast_costs(const struct forecast *forecast, double trip);

struct prediction forecast_predict(const struct forecast *forecast, struct replay_settings settings,
                                   struct costs costs);

/* The least budget, from the recorded one up, under which nothing goes far. */
uint64_t forecast_ample_budget(const struct forecast *forecast, struct replay_settings settings);

enum {
    CURVE_POINTS = 16
};

/*
 * It runs from the recorded budget up to one that the job fits. Below that nothing is known, since
 * a touch of a local page leaves no trace. A job that fitted has one point, with a slowdown of 1.
 */
struct curve {
    struct prediction points[CURVE_POINTS];
    size_t count;
    double native_seconds; /* Estimated: the run time less what paging took. */
};

/* With the recorded settings and servers. */
void forecast_curve(const struct recording *recording, struct curve *curve);
