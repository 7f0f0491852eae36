#include "objects/table/remote_lookup.h"

#include "base/clock.h"
#include "net/rpc/rpc.h"
#include "objects/heap/heap.h"

#include <poll.h>
#include <stdlib.h>

/* Reads race a slow server with a decode, and know when it is away. Calls leave that to them. */
#define LONGEST_WAIT (100 * MILLISECOND)
#define REOPEN_AFTER SECOND

enum {
    WAIT_TICK_MS = 10
};

struct question {
    struct rpc_call call;
    bool is_out;
    struct clipping *clipping; /* NULL once nobody waits for it. */
    struct {
        uint32_t offset;
        uint8_t bytes[LONGEST_RECORD + LEAF_TAG_BYTES];
    } reply;
};

struct enquirer {
    struct rpc_client *client;
    uint64_t failed_at;
    uint32_t out;
    bool is_late; /* It gets no more questions until it has answered those that it has. */
    struct question questions[CALLS_IN_FLIGHT];
};

static void disconnect(struct enquirer *enquirer)
{
    if (enquirer->client)
        enquirer->client->operations->close(enquirer->client);
    *enquirer = (struct enquirer){.failed_at = clock_now()};
}

static void close_enquirer(struct enquirer *enquirer)
{
    if (enquirer)
        disconnect(enquirer);
    free(enquirer);
}

void enquirers_close(struct couriers *couriers)
{
    for (struct courier *courier = couriers->idle; courier; courier = courier->next) {
        for (size_t i = 0; i < MAX_SERVERS; i++) {
            close_enquirer(courier->enquirers[i][0]);
            close_enquirer(courier->enquirers[i][1]);
        }
    }
}

static bool reap(struct enquirer *enquirer)
{
    struct rpc_call *done = NULL;
    struct error error;
    int count = enquirer->client->operations->reap(enquirer->client, &done, &error);
    if (count < 0) {
        log_line(LOG_DEBUG, "looking up by reads for now: %s", error.text);
        disconnect(enquirer);
        return true;
    }
    for (; done; done = done->next) {
        struct question *question = done->owner;
        uint32_t header = sizeof question->reply.offset;
        if (question->clipping && done->status == WIRE_OK && done->reply_bytes > header) {
            question->clipping->span =
                (struct leaf_span){question->reply.offset, done->reply_bytes - header};
            memcpy(question->clipping->bytes, question->reply.bytes, done->reply_bytes - header);
        }
        question->is_out = false;
        enquirer->out--;
    }
    enquirer->is_late &= enquirer->out > 0;
    return count > 0;
}

static struct enquirer *ready_enquirer(struct courier *courier, uint32_t server, bool over_rdma)
{
    struct enquirer **kept = &courier->enquirers[server][over_rdma];
    if (!*kept && !(*kept = calloc(1, sizeof **kept)))
        return NULL;
    struct enquirer *enquirer = *kept;
    if (enquirer->is_late)
        reap(enquirer);
    if (!enquirer->client && clock_now() - enquirer->failed_at >= REOPEN_AFTER) {
        const struct peer *peer = store_server_peer(courier->heap->store, server);
        struct error error;
        if ((over_rdma ? rpc_open_rdma(peer, REPLY_ADAPTIVE, &enquirer->client, &error)
                       : rpc_open_tcp(peer, &enquirer->client, &error)) < 0) {
            log_line(LOG_INFO, "looking up by reads for now: %s", error.text);
            disconnect(enquirer);
        }
    }
    return enquirer->client && !enquirer->is_late ? enquirer : NULL;
}

static void ask(struct enquirer *enquirer, struct whereabouts where, struct clipping *clipping)
{
    struct question *question = enquirer->questions;
    while (question->is_out)
        question++;
    struct look_up_request request = {where.slab, where.offset, clipping->fingerprint};
    question->is_out = true;
    question->clipping = clipping;
    question->call = (struct rpc_call){.procedure = PROCEDURE_LOOK_UP,
                                       .request = &request,
                                       .request_bytes = sizeof request,
                                       .reply = &question->reply,
                                       .reply_capacity = sizeof question->reply.offset +
                                                         sizeof question->reply.bytes,
                                       .expects_long_reply = true,
                                       .owner = question};
    enquirer->client->operations->start(enquirer->client, &question->call);
    enquirer->out++;
}

static bool is_awaited(const struct enquirer *enquirer)
{
    return enquirer && enquirer->out > 0 && !enquirer->is_late;
}

static void stop_waiting_for(struct enquirer *enquirer)
{
    enquirer->is_late = true;
    for (size_t i = 0; i < CALLS_IN_FLIGHT; i++)
        enquirer->questions[i].clipping = NULL;
}

static void sleep_on(struct enquirer *const *awaited, nfds_t count)
{
    struct pollfd watched[MAX_SERVERS];
    for (nfds_t i = 0; i < count; i++) {
        struct rpc_client *client = awaited[i]->client;
        if (!client->operations->prepare_wait(client))
            return;
        watched[i] = (struct pollfd){.fd = client->descriptor, .events = POLLIN};
    }
    poll(watched, count, WAIT_TICK_MS);
}

/* Returns when some question is answered or given up. False: none was out. */
static bool await_any(struct courier *courier, bool over_rdma)
{
    struct enquirer *awaited[MAX_SERVERS];
    nfds_t count = 0;
    for (uint32_t i = 0; i < store_server_count(courier->heap->store); i++)
        if (is_awaited(courier->enquirers[i][over_rdma]))
            awaited[count++] = courier->enquirers[i][over_rdma];

    idle_note_work(&courier->idle);
    for (uint64_t start = clock_now(); count > 0;) {
        bool is_too_long = clock_now() - start > LONGEST_WAIT;
        bool has_news = false;
        for (nfds_t i = 0; i < count; i++)
            has_news |= reap(awaited[i]);
        for (nfds_t i = 0; i < count && is_too_long && !has_news; i++)
            stop_waiting_for(awaited[i]);
        if (has_news || is_too_long)
            return true;
        if (!idle_keep_polling(&courier->idle))
            sleep_on(awaited, count);
    }
    return false;
}

void enquire(struct courier *courier, bool over_rdma, struct clipping *const *clippings,
             size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct whereabouts where;
        struct enquirer *enquirer = NULL;
        if (reader_locate(courier->reader, clippings[i]->slot, &where))
            while ((enquirer = ready_enquirer(courier, where.server, over_rdma)) &&
                   enquirer->out == CALLS_IN_FLIGHT)
                await_any(courier, over_rdma);
        if (enquirer)
            ask(enquirer, where, clippings[i]);
    }
    while (await_any(courier, over_rdma))
        continue;
}
