/* One thread that sleeps between events, so that it leaves the cores to the server. */
#include "load.h"

#include "../workload/splitmix.h"
#include "base/idle.h"
#include "base/units.h"
#include "net/rpc/rpc.h"
#include "net/session/link.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>

#define SERVER_TIMEOUT (30 * SECOND)

enum {
    REPLY_BYTES = 32,
    WARM_UP_DIVISOR = 10,
};

struct request {
    struct rpc_call call; /* Its owner is NULL while it is not in flight. */
    struct probe_request probe;
    uint64_t due;
    uint8_t reply[REPLY_BYTES];
};

/* Each has a Poisson stream of its own, and those add up to one. */
struct connection {
    struct rpc_client *client;
    struct rng rng;
    uint64_t next_due;
    uint32_t in_flight;
    struct request requests[CALLS_IN_FLIGHT];
};

struct generator {
    const struct load *load;
    const struct peer *peer;
    struct load_outcome *outcome;
    uint64_t counts_from;
    uint64_t ends_at;
    struct patience silence;
    struct connection connections[MAX_LOAD_CONNECTIONS];
    struct pollfd watched[MAX_LOAD_CONNECTIONS];
};

static void schedule(const struct load *load, struct connection *connection)
{
    double mean_gap = (double)(SECOND * load->connections) / (double)load->rate;
    connection->next_due += (uint64_t)(mean_gap * rng_exponential(&connection->rng));
}

/* UINT64_MAX if it must wait for a reply first, or has sent its last. */
static uint64_t next_start(const struct generator *generator, const struct connection *connection)
{
    bool may = connection->in_flight < CALLS_IN_FLIGHT && connection->next_due < generator->ends_at;
    return may ? connection->next_due : UINT64_MAX;
}

static void start(const struct load *load, struct connection *connection)
{
    struct request *request = connection->requests;
    while (request->call.owner)
        request++;
    bool is_slow = rng_below(&connection->rng, REQUESTS_PER_SLOW_ONE) == 0;
    request->due = connection->next_due;
    request->probe = (struct probe_request){
        .work_microseconds = is_slow ? (uint32_t)(load->slow_time / MICROSECOND) : 0,
        .reply_bytes = REPLY_BYTES,
        .seed = (uint32_t)request->due,
    };
    request->call = (struct rpc_call){
        .procedure = PROCEDURE_PROBE,
        .request = &request->probe,
        .request_bytes = sizeof request->probe,
        .reply = request->reply,
        .reply_capacity = REPLY_BYTES,
        .owner = request,
    };
    connection->client->operations->start(connection->client, &request->call);
    connection->in_flight++;
    schedule(load, connection);
}

static bool is_right(const struct request *request)
{
    bool right = request->call.status == WIRE_OK && request->call.reply_bytes == REPLY_BYTES;
    for (uint32_t i = 0; i < REPLY_BYTES; i++)
        right &= request->reply[i] == (uint8_t)(request->probe.seed + i);
    return right;
}

static int reap(struct generator *generator, struct connection *connection, struct error *error)
{
    struct rpc_call *done;
    int count = connection->client->operations->reap(connection->client, &done, error);
    if (count <= 0)
        return count;
    uint64_t now = clock_now();
    patience_reset(&generator->silence);
    for (; done; done = done->next) {
        const struct request *request = done->owner;
        if (!is_right(request))
            return error_set(error, -EBADMSG, "the server sent a wrong reply");
        done->owner = NULL;
        connection->in_flight--;
        if (request->due < generator->counts_from)
            continue;
        latencies_add(&generator->outcome->all, now - request->due);
        if (request->probe.work_microseconds == 0)
            latencies_add(&generator->outcome->quick, now - request->due);
    }
    return 0;
}

static int attend(struct generator *generator, size_t index, struct error *error)
{
    struct connection *connection = &generator->connections[index];
    int status = generator->watched[index].revents ? reap(generator, connection, error) : 0;
    while (next_start(generator, connection) <= clock_now())
        start(generator->load, connection);
    while (status == 0 && !connection->client->operations->prepare_wait(connection->client))
        status = reap(generator, connection, error);
    return status;
}

static int generate(struct generator *generator, struct error *error)
{
    for (;;) {
        uint64_t wake_at = UINT64_MAX;
        uint32_t in_flight = 0;
        for (size_t i = 0; i < generator->load->connections; i++) {
            int status = attend(generator, i, error);
            if (status < 0)
                return status;
            wake_at = min_u64(wake_at, next_start(generator, &generator->connections[i]));
            in_flight += generator->connections[i].in_flight;
        }
        if (in_flight == 0 && wake_at == UINT64_MAX)
            return 0;
        if (in_flight == 0)
            patience_reset(&generator->silence);
        if (patience_exhausted(&generator->silence, SERVER_TIMEOUT))
            return peer_silent(generator->peer, error);

        uint64_t wait = wake_at - min_u64(wake_at, clock_now());
        struct timespec limit = {.tv_nsec = (long)min_u64(wait, PATIENCE_TICK_MS * MILLISECOND)};
        ppoll(generator->watched, generator->load->connections, &limit, NULL);
    }
}

static int measure(struct generator *generator, struct error *error)
{
    const struct load *load = generator->load;
    prctl(PR_SET_TIMERSLACK, 1);
    idle_prefer_short_turns();
    uint64_t now = clock_now();
    generator->counts_from = now + load->duration / WARM_UP_DIVISOR;
    generator->ends_at = generator->counts_from + load->duration;
    patience_reset(&generator->silence);
    for (size_t i = 0; i < load->connections; i++) {
        struct connection *connection = &generator->connections[i];
        generator->watched[i] = (struct pollfd){connection->client->descriptor, POLLIN, 0};
        connection->rng = rng_from(load->seed * MAX_LOAD_CONNECTIONS + i);
        connection->next_due = now;
        schedule(load, connection);
    }
    int status = generate(generator, error);
    uint64_t elapsed = max_u64(clock_now(), generator->ends_at) - generator->counts_from;
    generator->outcome->per_second =
        (double)generator->outcome->all.count * SECOND / (double)elapsed;
    return status;
}

int load_run(const struct load *load, const struct address *server, struct load_outcome *outcome,
             struct error *error)
{
    struct link *link;
    int status = link_open(server, NULL, SERVER_TIMEOUT, &link, error);
    if (status < 0)
        return status;
    struct generator generator = {.load = load, .peer = link_peer(link), .outcome = outcome};
    struct connection *connections = generator.connections;
    for (size_t i = 0; status == 0 && i < load->connections; i++)
        status = rpc_open_tcp(generator.peer, &connections[i].client, error);
    if (status == 0)
        status = measure(&generator, error);
    for (size_t i = 0; i < load->connections && connections[i].client; i++)
        connections[i].client->operations->close(connections[i].client);
    link_close(link);
    return status;
}
