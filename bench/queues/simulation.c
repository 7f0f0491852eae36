#include "simulation.h"

#include "../results/latency.h"
#include "../workload/splitmix.h"
#include "base/stop.h"
#include "base/units.h"
#include "load.h"
#include "workers/work_queue.h"

#include <assert.h>
#include <stdbool.h>
#include <stdlib.h>

#define SLOW_FACTOR 100.0

/* A generalised extreme value distribution. With this shape its variance is infinite. */
#define GEV_LOCATION 3.63
#define GEV_SHAPE 0.65

enum {
    WARM_UP_DIVISOR = 10, /* The first tenth of the requests meets empty queues. */
    BISECTIONS = 9,
};

struct request {
    struct task task;
    double arrival;
    double service;
    bool is_counted;
};

struct simulation {
    struct work_queue work_queue;
    double free_at[WORK_QUEUE_MAX_WORKERS]; /* Infinite while the worker is idle. */
    struct latencies response_times;        /* A millisecond stands for the mean service time. */
    double total;
};

/* Each has a mean of 1. */
static double draw_service(enum service service, struct rng *rng, bool *is_slow)
{
    switch (service) {
    case SERVICE_UNIFORM:
        return 2 * rng_uniform(rng);
    case SERVICE_EXPONENTIAL:
        return rng_exponential(rng);
    case SERVICE_HEAVY_TAILED:
        return (GEV_LOCATION + (pow(rng_exponential(rng), -GEV_SHAPE) - 1) / GEV_SHAPE) /
               (GEV_LOCATION + (tgamma(1 - GEV_SHAPE) - 1) / GEV_SHAPE);
    case SERVICE_ONE_SLOW:
        *is_slow = rng_below(rng, REQUESTS_PER_SLOW_ONE) == 0;
        return (*is_slow ? SLOW_FACTOR : 1) / (1 + (SLOW_FACTOR - 1) / REQUESTS_PER_SLOW_ONE);
    default:
        return 1;
    }
}

static void begin(struct simulation *simulation, uint32_t worker, const struct task *task,
                  double now)
{
    const struct request *request = (const struct request *)task;
    simulation->free_at[worker] = request ? now + request->service : INFINITY;
    if (request && request->is_counted) {
        double response_time = simulation->free_at[worker] - request->arrival;
        simulation->total += response_time;
        latencies_add(&simulation->response_times, (uint64_t)(response_time * MILLISECOND));
    }
}

static void run_until(struct simulation *simulation, double time)
{
    for (;;) {
        uint32_t first = 0;
        for (uint32_t i = 1; i < simulation->work_queue.worker_count; i++)
            first = simulation->free_at[i] < simulation->free_at[first] ? i : first;
        double now = simulation->free_at[first];
        if (now >= time)
            return;
        begin(simulation, first, work_queue_next(&simulation->work_queue, first), now);
    }
}

struct response_time simulate_queues(const struct scenario *scenario, double load)
{
    assert(scenario->workers > 0);
    struct simulation simulation = {0};
    work_queue_init(&simulation.work_queue, scenario->workers, scenario->queueing);
    for (uint32_t i = 0; i < scenario->workers; i++)
        simulation.free_at[i] = INFINITY;

    struct request *requests = must_have(calloc(scenario->requests, sizeof *requests));
    struct rng rng = rng_from(scenario->seed);
    double now = 0;
    for (uint64_t i = 0; i < scenario->requests; i++) {
        struct request *request = &requests[i];
        bool is_slow = false;
        now += rng_exponential(&rng) / (load * scenario->workers);
        request->arrival = now;
        request->task.origin = (uint32_t)rng_below(&rng, scenario->workers);
        request->service =
            scenario->fixed_share +
            (1 - scenario->fixed_share) * draw_service(scenario->service, &rng, &is_slow);
        request->is_counted = !is_slow && i >= scenario->requests / WARM_UP_DIVISOR;

        run_until(&simulation, now);
        int worker = work_queue_arrive(&simulation.work_queue, &request->task);
        if (worker != WORK_QUEUE_QUEUED)
            begin(&simulation, (uint32_t)worker, &request->task, now);
    }
    run_until(&simulation, INFINITY);
    free(requests);
    return (struct response_time){
        .mean = simulation.total / (double)simulation.response_times.count,
        .p99 = latencies_quantile_us(&simulation.response_times, 0.99) * MICROSECOND / MILLISECOND,
    };
}

double simulate_highest_load(const struct scenario *scenario, double p99_limit)
{
    double within = 0;
    double beyond = 1;
    for (int i = 0; i < BISECTIONS; i++) {
        double load = (within + beyond) / 2;
        if (simulate_queues(scenario, load).p99 <= p99_limit)
            within = load;
        else
            beyond = load;
    }
    return within;
}
