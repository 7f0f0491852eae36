#include "load.h"

#include "base/idle.h"
#include "base/units.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    WARM_UP_DIVISOR = 5,
    SEEDS = 256,
};

struct probe {
    struct rpc_call call;
    uint8_t seed;
    uint64_t started_at;
    uint8_t reply[MAX_CALL_BYTES];
};

struct caller {
    const struct calls_load *load;
    struct rpc_client *client;
    pthread_t thread;
    uint64_t warm_at;
    struct idle idle;
    uint8_t next_seed;
    uint8_t counting[SEEDS + MAX_CALL_BYTES]; /* Every right reply is a part of it. */
    struct probe probes[CALLS_IN_FLIGHT];
    struct latencies latencies;
    struct rpc_counts when_warm;
    uint64_t elapsed;
    int status;
    struct error error;
};

static void start_probe(struct caller *caller, struct probe *probe)
{
    const struct calls_load *load = caller->load;
    probe->seed = caller->next_seed++;
    struct probe_request request = {(uint32_t)(load->work / MICROSECOND),
                                    (uint32_t)load->reply_bytes, probe->seed};
    probe->call = (struct rpc_call){.procedure = PROCEDURE_PROBE,
                                    .request = &request,
                                    .request_bytes = sizeof request,
                                    .reply = probe->reply,
                                    .reply_capacity = request.reply_bytes,
                                    .expects_long_reply = true,
                                    .owner = probe};
    probe->started_at = clock_now();
    caller->client->operations->start(caller->client, &probe->call);
    probe->call.request = NULL;
}

/* It waits as the pager's threads do. */
static int await_replies(struct caller *caller, struct rpc_call **done)
{
    struct rpc_client *client = caller->client;
    struct deadline deadline = deadline_after(caller->load->peer->timeout);
    int count = client->operations->reap(client, done, &caller->error);
    idle_note_work(&caller->idle);
    while (count == 0) {
        if (deadline_remaining(&deadline) == 0)
            return peer_silent(caller->load->peer, &caller->error);
        if (!idle_keep_polling(&caller->idle) && client->operations->prepare_wait(client))
            poll(&(struct pollfd){client->descriptor, POLLIN, 0}, 1, PATIENCE_TICK_MS);
        count = client->operations->reap(client, done, &caller->error);
    }
    return count;
}

static bool is_right(const struct caller *caller, const struct probe *probe)
{
    return probe->call.status == WIRE_OK && probe->call.reply_bytes == caller->load->reply_bytes &&
           memcmp(probe->reply, caller->counting + probe->seed, probe->call.reply_bytes) == 0;
}

/* It returns with no call in flight, so that the counts of verbs are of whole calls. */
static int call_until(struct caller *caller, uint64_t end)
{
    uint64_t outstanding = 0;
    while (outstanding < caller->load->depth)
        start_probe(caller, &caller->probes[outstanding++]);
    while (outstanding > 0) {
        struct rpc_call *done;
        int count = await_replies(caller, &done);
        if (count < 0)
            return count;
        uint64_t now = clock_now();
        for (struct rpc_call *next; done; done = next) {
            struct probe *probe = done->owner;
            next = done->next;
            if (!is_right(caller, probe))
                return error_set(&caller->error, -EBADMSG, "server %s gave a wrong reply",
                                 caller->load->peer->name);
            latencies_add(&caller->latencies, now - probe->started_at);
            if (now < end)
                start_probe(caller, probe);
            else
                outstanding--;
        }
    }
    return 0;
}

static void *run_caller(void *argument)
{
    struct caller *caller = argument;
    for (size_t i = 0; i < sizeof caller->counting; i++)
        caller->counting[i] = (uint8_t)i;
    idle_prefer_short_turns();
    caller->status = call_until(caller, caller->warm_at);
    if (caller->status < 0)
        return NULL;
    memset(&caller->latencies, 0, sizeof caller->latencies);
    caller->when_warm = rpc_rdma_counts(caller->client);
    uint64_t start = clock_now();
    caller->status = call_until(caller, start + caller->load->duration);
    caller->elapsed = clock_now() - start;
    return NULL;
}

static void add_up(const struct caller *caller, struct calls_outcome *outcome)
{
    struct rpc_counts counts = rpc_rdma_counts(caller->client);
    const struct rpc_counts *before = &caller->when_warm;
    struct rpc_counts *sum = &outcome->verbs;
    sum->writes += counts.writes - before->writes;
    sum->sends += counts.sends - before->sends;
    sum->reads += counts.reads - before->reads;
    sum->empty_reads += counts.empty_reads - before->empty_reads;
    sum->receives += counts.receives - before->receives;
    sum->server_sends += counts.server_sends - before->server_sends;
    sum->server_receives += counts.server_receives - before->server_receives;
    latencies_merge(&outcome->latencies, &caller->latencies);
    outcome->calls_per_second +=
        (double)(caller->latencies.count * SECOND) / (double)caller->elapsed;
}

static int run_callers(const struct calls_load *load, struct caller *callers,
                       struct calls_outcome *outcome, struct error *error)
{
    uint64_t warm_at = clock_now() + load->duration / WARM_UP_DIVISOR;
    uint64_t started = 0;
    int status = 0;
    while (status == 0 && started < load->callers) {
        struct caller *caller = &callers[started];
        caller->load = load;
        caller->warm_at = warm_at;
        status = -pthread_create(&caller->thread, NULL, run_caller, caller);
        started += status == 0;
    }
    if (status < 0)
        error_set(error, status, "cannot start a thread (%s); lower --clients", strerror(-status));
    for (uint64_t i = 0; i < started; i++) {
        pthread_join(callers[i].thread, NULL);
        if (callers[i].status < 0)
            status = error_set(error, callers[i].status, "%s", callers[i].error.text);
        else
            add_up(&callers[i], outcome);
    }
    return status;
}

int calls_load_run(const struct calls_load *load, struct calls_outcome *outcome,
                   struct error *error)
{
    memset(outcome, 0, sizeof *outcome);
    struct caller *callers = calloc(load->callers, sizeof *callers);
    if (!callers)
        return out_of_memory(error);
    int status = 0;
    for (uint64_t i = 0; status == 0 && i < load->callers; i++)
        status = rpc_open_rdma(load->peer, load->path, &callers[i].client, error);
    if (status == 0)
        status = run_callers(load, callers, outcome, error);
    for (uint64_t i = 0; i < load->callers && callers[i].client; i++)
        callers[i].client->operations->close(callers[i].client);
    free(callers);
    return status;
}
