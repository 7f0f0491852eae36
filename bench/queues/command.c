#include "../commands.h"
#include "../process/child.h"
#include "../process/job_runner.h"
#include "base/log.h"
#include "base/text.h"
#include "load.h"
#include "net/wire/procedure.h"
#include "simulation.h"
#include "workers/work_queue.h"

#include <inttypes.h>

#define P99_LIMIT 10.0 /* In mean service times. */

enum {
    QUEUEINGS = 2,
    SIMULATED_WORKERS = 16,
};

enum part {
    MEASURED,
    SIMULATED,
};

static const char *const part_names[] = {"measured", "simulated", NULL};
static const char *const queue_names[] = {
    [QUEUE_SHARED] = "shared", [QUEUE_PER_WORKER] = "per-worker"};
static const char *const service_names[] = {"fixed", "uniform", "exponential", "heavy-tailed",
                                            "one-slow"};

static const struct table tables[] = {
    {"measured, us",
     {{"calls/s", "calls_per_second", PLAIN, NULL},
      {"quick p50", "quick_p50_us", PLAIN, NULL},
      {"quick p99", "quick_p99_us", SPREAD, "Measured p99 of quick calls, µs"},
      {"quick p99.9", "quick_p999_us", SPREAD, NULL},
      {"all p99", "all_p99_us", SPREAD, NULL},
      {"all p99.9", "all_p999_us", SPREAD, NULL}}},
    {"measured",
     {{"quick p50", "quick_p50_ratio", SPREAD, NULL},
      {"quick p99", "quick_p99_ratio", SPREAD, NULL},
      {"all p99", "all_p99_ratio", SPREAD, NULL}}},
    {"simulated p99, in mean services",
     {{"shared", "shared_p99", PLAIN, NULL},
      {"per-worker", "per_worker_p99", PLAIN, NULL},
      {"x lower (published: up to 4)", "tail_ratio", SPREAD,
       "Simulated p99, per-worker over shared"}}},
    {"simulated load within the p99 limit",
     {{"shared", "shared_load", PLAIN, NULL},
      {"per-worker", "per_worker_load", PLAIN, NULL},
      {"x higher (published: up to 1.4)", "throughput_ratio", SPREAD,
       "Simulated throughput, shared over per-worker"}}},
    {0},
};

struct plan {
    struct results results;
    struct option_list parts;
    struct load load;
    uint64_t workers;
    uint64_t simulated_requests;
    uint64_t simulated_percent;
};

static int measure_once(const struct plan *plan, enum queueing queueing, uint64_t repeat,
                        struct load_outcome *outcome, struct error *error)
{
    const char *const *command =
        WORDS("farpage-memserver", "--listen", "127.0.0.1:0", "--workers",
              SHORT_TEXT("%" PRIu64, plan->workers), "--queue", queue_names[queueing]);
    struct load load = plan->load;
    load.seed = repeat;

    pid_t server = 0;
    struct address address;
    int status = job_runner_start_server(command, &server, &address, error);
    address.transport = TRANSPORT_TCP;
    if (status == 0)
        status = load_run(&load, &address, outcome, error);
    child_stop(server);
    if (status < 0)
        return status;

    json_t *result = json_array_get(plan->results.rows, queueing);
    figure_add(result, "calls", (double)outcome->all.count);
    figure_add(result, "slow_calls", (double)(outcome->all.count - outcome->quick.count));
    figure_add(result, "calls_per_second", outcome->per_second);
    figure_add(result, "quick_p50_us", latencies_quantile_us(&outcome->quick, 0.5));
    figure_add(result, "quick_p99_us", latencies_quantile_us(&outcome->quick, 0.99));
    figure_add(result, "quick_p999_us", latencies_quantile_us(&outcome->quick, 0.999));
    figure_add(result, "all_p99_us", latencies_quantile_us(&outcome->all, 0.99));
    figure_add(result, "all_p999_us", latencies_quantile_us(&outcome->all, 0.999));
    results_tell(&plan->results, repeat, queue_names[queueing],
                 SHORT_TEXT("quick calls have a p99 of %.0f us",
                            latencies_quantile_us(&outcome->quick, 0.99)));
    return 0;
}

static double ratio_at(double quantile, const struct latencies *own, const struct latencies *shared)
{
    return latencies_quantile_us(own, quantile) / latencies_quantile_us(shared, quantile);
}

static int measure_server(const struct plan *plan, struct results *results, struct error *error)
{
    json_set_count(results->settings, "rate", plan->load.rate);
    json_set_text(results->settings, "slow", DURATION_TEXT(plan->load.slow_time));
    json_set_count(results->settings, "connections", plan->load.connections);
    json_set_count(results->settings, "workers", plan->workers);
    json_set_text(results->settings, "seconds", DURATION_TEXT(plan->load.duration));
    for (size_t i = 0; i < QUEUEINGS; i++)
        results_row(results, i, queue_names[i]);
    json_t *ratios = results_row(results, QUEUEINGS, "per-worker / shared");

    for (uint64_t repeat = 1; repeat <= results->repeats; repeat++) {
        struct load_outcome found[QUEUEINGS] = {0};
        for (uint64_t turn = 0; turn < QUEUEINGS; turn++) {
            enum queueing kind = (repeat + turn) % QUEUEINGS;
            int status = measure_once(plan, kind, repeat, &found[kind], error);
            if (status < 0)
                return status;
        }
        const struct load_outcome *own = &found[QUEUE_PER_WORKER];
        const struct load_outcome *shared = &found[QUEUE_SHARED];
        figure_add(ratios, "quick_p50_ratio", ratio_at(0.5, &own->quick, &shared->quick));
        figure_add(ratios, "quick_p99_ratio", ratio_at(0.99, &own->quick, &shared->quick));
        figure_add(ratios, "all_p99_ratio", ratio_at(0.99, &own->all, &shared->all));
    }
    return 0;
}

static void simulate_once(const struct plan *plan, enum service service, uint64_t seed,
                          json_t *result)
{
    double p99[QUEUEINGS];
    double load[QUEUEINGS];
    for (size_t kind = 0; kind < QUEUEINGS; kind++) {
        struct scenario scenario = {
            .queueing = kind,
            .workers = SIMULATED_WORKERS,
            .service = service,
            .fixed_share = service == SERVICE_ONE_SLOW ? 0 : 0.5,
            .requests = plan->simulated_requests,
            .seed = seed,
        };
        p99[kind] = simulate_queues(&scenario, (double)plan->simulated_percent / 100).p99;
        load[kind] = simulate_highest_load(&scenario, P99_LIMIT);
    }
    figure_add(result, "shared_p99", p99[QUEUE_SHARED]);
    figure_add(result, "per_worker_p99", p99[QUEUE_PER_WORKER]);
    figure_add(result, "tail_ratio", p99[QUEUE_PER_WORKER] / p99[QUEUE_SHARED]);
    figure_add(result, "shared_load", load[QUEUE_SHARED]);
    figure_add(result, "per_worker_load", load[QUEUE_PER_WORKER]);
    figure_add(result, "throughput_ratio", load[QUEUE_SHARED] / load[QUEUE_PER_WORKER]);
}

static void simulate(const struct plan *plan, struct results *results)
{
    json_set_count(results->settings, "simulated_workers", SIMULATED_WORKERS);
    json_set_count(results->settings, "simulated_requests", plan->simulated_requests);
    json_set_count(results->settings, "simulated_load_percent", plan->simulated_percent);
    for (enum service service = 0; service < SERVICE_COUNT; service++) {
        log_line(LOG_INFO, "simulating %s service times", service_names[service]);
        json_t *result =
            results_row(results, json_array_size(results->rows), service_names[service]);
        for (uint64_t repeat = 1; repeat <= plan->results.repeats; repeat++)
            simulate_once(plan, service, repeat, result);
    }
}

static bool has_part(const struct plan *plan, enum part part)
{
    bool found = false;
    for (size_t i = 0; i < plan->parts.count; i++)
        found |= plan->parts.items[i] == part;
    return found;
}

static int measure(void *target, struct error *error)
{
    struct plan *plan = target;
    json_set_count(plan->results.settings, "repeats", plan->results.repeats);
    int status = has_part(plan, MEASURED) ? measure_server(plan, &plan->results, error) : 0;
    if (status >= 0 && has_part(plan, SIMULATED))
        simulate(plan, &plan->results);
    return status;
}

static const struct option_spec options[] = {
    {"parts", "LIST", "Any of", "measured,simulated", INTO(plan, parts), .type = OPTION_CHOICE,
     .words = part_names},
    {"rate", "N", "Calls a second, over all connections", "5000", INTO(plan, load.rate),
     .type = OPTION_COUNT, .least = 100, .most = 1000000},
    {"slow", "TIME", "How long one call in a hundred keeps its worker", "2ms",
     INTO(plan, load.slow_time), .type = OPTION_DURATION, .least = MICROSECOND,
     .most = MAX_PROBE_MICROSECONDS * MICROSECOND},
    {"connections", "N", "Connections that share the load", "8", INTO(plan, load.connections),
     .type = OPTION_COUNT, .least = 1, .most = MAX_LOAD_CONNECTIONS},
    {"workers", "N", "The server's workers", "2", INTO(plan, workers), .type = OPTION_COUNT,
     .least = 1, .most = WORK_QUEUE_MAX_WORKERS},
    {"seconds", "TIME", "How long each measurement lasts", "5s", INTO(plan, load.duration),
     .type = OPTION_DURATION, .least = 10 * MILLISECOND, .most = 600 * SECOND},
    {"simulated-load", "PERCENT", "How busy the workers are where tails are compared", "70",
     INTO(plan, simulated_percent), .type = OPTION_COUNT, .least = 1, .most = 99},
    {"simulated-requests", "N", "Requests in each simulated run", "200000",
     INTO(plan, simulated_requests), .type = OPTION_COUNT, .least = 1000, .most = 10000000},
    REPEATS_FLAG("Runs of each case, each with its own seed"),
    RESULTS_FLAGS,
    {0},
};

const struct benchmark queues_benchmark = {
    .command = {.name = "farpage-bench queues",
                .synopsis = "[FLAG]...",
                .description =
                    "Sets a server's one queue against a queue for each worker: under open-loop\n"
                    "load over loopback TCP, and in a simulation of 16 workers.",
                .options = options},
    .title = "One queue against a queue for each worker: median (min..max) over the repeats",
    .tables = tables,
    .plan_bytes = sizeof(struct plan),
    .measure = measure,
};
