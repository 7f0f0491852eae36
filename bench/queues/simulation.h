#pragma once

/* Poisson arrivals through the server's own work queue, with no cost but the service itself. */

#include "workers/workers.h"

enum service {
    SERVICE_FIXED,
    SERVICE_UNIFORM,
    SERVICE_EXPONENTIAL,
    SERVICE_HEAVY_TAILED,
    SERVICE_ONE_SLOW, /* One in a hundred takes a hundred times as long, and is not counted. */
    SERVICE_COUNT,
};

struct scenario {
    enum queueing queueing;
    uint32_t workers;
    enum service service;
    double fixed_share; /* Of the mean service time. The rest is drawn from `service`. */
    uint64_t requests;
    uint64_t seed;
};

/* From arrival to reply, in mean service times. */
struct response_time {
    double mean;
    double p99;
};

/* `load` is the share of the time for which workers are busy. */
struct response_time simulate_queues(const struct scenario *scenario, double load);

/* The highest load whose p99 is within the limit, or 0 if there is none. */
double simulate_highest_load(const struct scenario *scenario, double p99_limit);
