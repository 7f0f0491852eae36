#include "simulation.h"

#include "base/stop.h"
#include "base/units.h"
#include "../results/latency.h"
#include "random.h"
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
    struct latencies sojourns;              /* A millisecond stands for the mean service time. */
    double total;
};

/* Each has a mean of 1. */
static double draw_service(enum service service, struct draws *draws, bool *is_slow)
{
    switch (service) {
    case SERVICE_UNIFORM:
        return 2 * draw_uniform(draws);
    case SERVICE_EXPONENTIAL:
        return draw_exponential(draws);
    case SERVICE_HEAVY_TAILED:
        return (GEV_LOCATION + (pow(draw_exponential(draws), -GEV_SHAPE) - 1) / GEV_SHAPE) /
               (GEV_LOCATION + (tgamma(1 - GEV_SHAPE) - 1) / GEV_SHAPE);
    case SERVICE_ONE_SLOW:
        *is_slow = draw_below(draws, REQUESTS_PER_SLOW_ONE) == 0;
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
        double sojourn = simulation->free_at[worker] - request->arrival;
        simulation->total += sojourn;
        latencies_add(&simulation->sojourns, (uint64_t)(sojourn * MILLISECOND));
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

struct sojourn simulate_queues(const struct scenario *scenario, double load)
{
    assert(scenario->workers > 0);
    struct simulation simulation = {0};
    work_queue_init(&simulation.work_queue, scenario->workers, scenario->queueing);
    for (uint32_t i = 0; i < scenario->workers; i++)
        simulation.free_at[i] = INFINITY;

    struct request *requests = must_have(calloc(scenario->requests, sizeof *requests));
    struct draws draws = draws_from(scenario->seed);
    double now = 0;
    for (uint64_t i = 0; i < scenario->requests; i++) {
        struct request *request = &requests[i];
        bool is_slow = false;
        now += draw_exponential(&draws) / (load * scenario->workers);
        request->arrival = now;
        request->task.origin = (uint32_t)draw_below(&draws, scenario->workers);
        request->service =
            scenario->fixed_share +
            (1 - scenario->fixed_share) * draw_service(scenario->service, &draws, &is_slow);
        request->is_counted = !is_slow && i >= scenario->requests / WARM_UP_DIVISOR;

        run_until(&simulation, now);
        int worker = work_queue_arrive(&simulation.work_queue, &request->task);
        if (worker != WORK_QUEUE_QUEUED)
            begin(&simulation, (uint32_t)worker, &request->task, now);
    }
    run_until(&simulation, INFINITY);
    free(requests);
    return (struct sojourn){
        .mean = simulation.total / (double)simulation.sojourns.count,
        .p99 = latencies_quantile_us(&simulation.sojourns, 0.99) * MICROSECOND / MILLISECOND,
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
