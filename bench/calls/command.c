#include "../commands.h"
#include "base/text.h"
#include "base/units.h"
#include "load.h"
#include "net/session/link.h"
#include "net/wire/pool_key.h"

#include <errno.h>
#include <inttypes.h>

#define SERVER_TIMEOUT (30 * SECOND)

enum {
    PATH_COUNT = 3
};

/* The first is the baseline. */
static const struct {
    const char *name;
    enum reply_path path;
} paths[PATH_COUNT] = {
    {"sent", REPLY_SENT},
    {"fetched", REPLY_FETCHED},
    {"adaptive", REPLY_ADAPTIVE},
};

static const struct table tables[] = {
    {"reply, clients, path",
     {{"calls/s", "calls_per_second", SPREAD, "Calls a second"},
      {"over sent", "over_sent", SPREAD, NULL},
      {"p50 us", "p50_us", SPREAD, "Median latency, µs"},
      {"p99 us", "p99_us", SPREAD, NULL}}},
    {"verbs for each call",
     {{"client WRITE", "client_writes", PLAIN, NULL},
      {"SEND", "client_sends", PLAIN, NULL},
      {"READ", "client_reads", PLAIN, NULL},
      {"empty READ", "client_empty_reads", PLAIN, NULL},
      {"RECV", "client_receives", PLAIN, NULL},
      {"server SEND", "server_sends", PLAIN, "The server's sends for each call"},
      {"RECV", "server_receives", PLAIN, NULL}}},
    {0},
};

struct plan {
    struct results results;
    const char *server;
    const char *key_file;
    struct option_list replies;
    struct option_list clients;
    struct calls_load load;
};

static void add_figures(json_t *result, const struct calls_outcome *outcome)
{
    double calls = (double)outcome->latencies.count;
    figure_add(result, "calls_per_second", outcome->calls_per_second);
    figure_add(result, "p50_us", latencies_quantile_us(&outcome->latencies, 0.5));
    figure_add(result, "p99_us", latencies_quantile_us(&outcome->latencies, 0.99));
    figure_add(result, "client_writes", (double)outcome->verbs.writes / calls);
    figure_add(result, "client_sends", (double)outcome->verbs.sends / calls);
    figure_add(result, "client_reads", (double)outcome->verbs.reads / calls);
    figure_add(result, "client_empty_reads", (double)outcome->verbs.empty_reads / calls);
    figure_add(result, "client_receives", (double)outcome->verbs.receives / calls);
    figure_add(result, "server_sends", (double)outcome->verbs.server_sends / calls);
    figure_add(result, "server_receives", (double)outcome->verbs.server_receives / calls);
}

static int measure_case(const struct plan *plan, size_t index, uint64_t repeat, struct error *error)
{
    struct calls_load load = plan->load;
    load.reply_bytes = plan->replies.items[index / plan->clients.count];
    load.callers = plan->clients.items[index % plan->clients.count];
    json_t *rows[PATH_COUNT];
    for (size_t which = 0; which < PATH_COUNT; which++)
        rows[which] = results_row(&plan->results, index * PATH_COUNT + which,
                                  SHORT_TEXT("%" PRIu64 " B, %" PRIu64 ", %s", load.reply_bytes,
                                             load.callers, paths[which].name));
    double rates[PATH_COUNT];
    for (uint64_t turn = 0; turn < PATH_COUNT; turn++) {
        /* Each repeat begins with another path. */
        size_t which = (turn + repeat) % PATH_COUNT;
        struct calls_outcome outcome;
        load.path = paths[which].path;
        int status = calls_load_run(&load, &outcome, error);
        if (status < 0)
            return status;
        add_figures(rows[which], &outcome);
        rates[which] = outcome.calls_per_second;
        results_tell(&plan->results, repeat,
                     json_string_value(json_object_get(rows[which], "name")),
                     SHORT_TEXT("%.0f calls/s", rates[which]));
    }
    for (size_t which = 1; which < PATH_COUNT; which++)
        figure_add(rows[which], "over_sent", rates[which] / rates[0]);
    return 0;
}

static int open_link(const struct plan *plan, struct link **link, struct error *error)
{
    struct address address;
    if (!plan->server)
        return error_set(error, -EINVAL,
                         "no server: start farpage-memserver at the address of an RDMA device, "
                         "and give that as --server");
    int status = address_parse(plan->server, &address, error);
    if (status < 0)
        return error_set(error, status, "--server '%s': %s", plan->server, error->text);
    if (address.transport == TRANSPORT_TCP)
        return error_set(error, -EINVAL, "--server '%s': only RDMA can fetch; leave out tcp://",
                         plan->server);
    address.transport = TRANSPORT_RDMA;

    struct pool_key key;
    struct credentials credentials = {plan->key_file ? &key : NULL, "farpage-bench calls"};
    status = plan->key_file ? pool_key_load(plan->key_file, &key, error) : 0;
    return status < 0 ? status : link_open(&address, &credentials, SERVER_TIMEOUT, link, error);
}

static int measure(void *target, struct error *error)
{
    struct plan *plan = target;
    struct link *link = NULL;
    int status = open_link(plan, &link, error);
    if (status < 0)
        return status;
    plan->load.peer = link_peer(link);
    json_t *settings = plan->results.settings;
    json_set_text(settings, "server", plan->server);
    json_set_count(settings, "depth", plan->load.depth);
    json_set_count(settings, "work_us", plan->load.work / MICROSECOND);
    json_set_count(settings, "repeats", plan->results.repeats);
    for (uint64_t repeat = 1; repeat <= plan->results.repeats; repeat++)
        for (size_t i = 0; status == 0 && i < plan->replies.count * plan->clients.count; i++)
            status = measure_case(plan, i, repeat, error);
    link_close(link);
    return status;
}

static const struct option_spec options[] = {
    {"server", "HOST[:PORT]", "A farpage-memserver that offers RDMA", INTO(plan, server),
     .type = OPTION_TEXT},
    {"key-file", "FILE", "Its pool's key, if it has one", INTO(plan, key_file),
     .type = OPTION_TEXT},
    {"replies", "LIST", "The lengths of a reply", "32,4K", INTO(plan, replies), .type = OPTION_SIZE,
     .most = MAX_CALL_DATA_BYTES},
    {"clients", "LIST", "How many threads call, each on its own connection", "1,4",
     INTO(plan, clients), .type = OPTION_COUNT, .least = 1, .most = MAX_CALLERS},
    {"depth", "N", "Calls that each keeps in flight", "1", INTO(plan, load.depth),
     .type = OPTION_COUNT, .least = 1, .most = CALLS_IN_FLIGHT},
    {"work", "TIME", "How long each call keeps a worker busy", "0us", INTO(plan, load.work),
     .type = OPTION_DURATION, .most = MAX_PROBE_MICROSECONDS * MICROSECOND},
    {"seconds", "TIME", "How long each measurement lasts", "1s", INTO(plan, load.duration),
     .type = OPTION_DURATION, .least = MILLISECOND, .most = 60 * SECOND},
    REPEATS_FLAG("Measurements of each case"),
    RESULTS_FLAGS,
    {0},
};

const struct benchmark calls_benchmark = {
    .command = {.name = "farpage-bench calls",
                .synopsis = "--server HOST[:PORT] [FLAG]...",
                .description =
                    "Times calls over RDMA whose replies the server sends, the client fetches,\n"
                    "or either as suits, and counts the verbs that each side posts.",
                .options = options},
    .title = "Calls over RDMA: median (min..max) over the repeats",
    .tables = tables,
    .plan_bytes = sizeof(struct plan),
    .measure = measure,
};
