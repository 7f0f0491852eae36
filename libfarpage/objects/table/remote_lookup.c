#include "objects/table/remote_lookup.h"

#include "base/clock.h"
#include "net/rpc/rpc.h"
#include "net/session/link.h"
#include "objects/heap/heap.h"

#include <poll.h>
#include <stdlib.h>

/* Reads race a slow server with a decode, and know when it is away. Calls leave that to them. */
#define LONGEST_WAIT (100 * MILLISECOND)
#define REOPEN_AFTER SECOND

enum {
    WAIT_TICK_MS = 10
};

struct query {
    struct rpc_call call;
    bool is_out;
    struct leaf_excerpt *excerpt; /* NULL once nobody waits for it. */
    struct {
        uint32_t offset;
        uint8_t bytes[LONGEST_RECORD + LEAF_TAG_BYTES];
    } reply;
};

struct lookup_connection {
    struct rpc_client *client;
    uint64_t failed_at;
    uint32_t out;
    bool is_late; /* It gets no more questions until it has answered those that it has. */
    struct query queries[CALLS_IN_FLIGHT];
};

static void disconnect(struct lookup_connection *connection)
{
    if (connection->client)
        connection->client->operations->close(connection->client);
    *connection = (struct lookup_connection){.failed_at = clock_now()};
}

static void close_lookup_connection(struct lookup_connection *connection)
{
    if (connection)
        disconnect(connection);
    free(connection);
}

void lookup_connections_close(struct fetch_contexts *contexts)
{
    for (struct fetch_context *fetcher = contexts->idle; fetcher; fetcher = fetcher->next) {
        for (size_t i = 0; i < MAX_SERVERS; i++) {
            close_lookup_connection(fetcher->lookup_connections[i][0]);
            close_lookup_connection(fetcher->lookup_connections[i][1]);
        }
    }
}

static bool reap(struct lookup_connection *connection)
{
    struct rpc_call *done = NULL;
    struct error error;
    int count = connection->client->operations->reap(connection->client, &done, &error);
    if (count < 0) {
        log_line(LOG_DEBUG, "looking up by reads for now: %s", error.text);
        disconnect(connection);
        return true;
    }
    for (; done; done = done->next) {
        struct query *query = done->owner;
        uint32_t header = sizeof query->reply.offset;
        if (query->excerpt && done->status == WIRE_OK && done->reply_bytes > header) {
            query->excerpt->span =
                (struct leaf_span){query->reply.offset, done->reply_bytes - header};
            memcpy(query->excerpt->bytes, query->reply.bytes, done->reply_bytes - header);
        }
        query->is_out = false;
        connection->out--;
    }
    connection->is_late &= connection->out > 0;
    return count > 0;
}

static struct lookup_connection *ready_lookup_connection(struct fetch_context *fetcher,
                                                         uint32_t server, bool over_rdma)
{
    struct lookup_connection **kept = &fetcher->lookup_connections[server][over_rdma];
    if (!*kept && !(*kept = calloc(1, sizeof **kept)))
        return NULL;
    struct lookup_connection *connection = *kept;
    if (connection->is_late)
        reap(connection);
    if (!connection->client && clock_now() - connection->failed_at >= REOPEN_AFTER) {
        const struct peer *peer = link_peer(store_server(fetcher->heap->store, server));
        struct error error;
        if ((over_rdma ? rpc_open_rdma(peer, REPLY_ADAPTIVE, &connection->client, &error)
                       : rpc_open_tcp(peer, &connection->client, &error)) < 0) {
            log_line(LOG_INFO, "looking up by reads for now: %s", error.text);
            disconnect(connection);
        }
    }
    return connection->client && !connection->is_late ? connection : NULL;
}

static void ask(struct lookup_connection *connection, struct remote_location where,
                struct lookup *lookup)
{
    struct query *query = connection->queries;
    while (query->is_out)
        query++;
    struct look_up_request request = {where.slab, where.offset, lookup->hash.fingerprint};
    query->is_out = true;
    query->excerpt = &lookup->excerpt;
    query->call =
        (struct rpc_call){.procedure = PROCEDURE_LOOK_UP,
                          .request = &request,
                          .request_bytes = sizeof request,
                          .reply = &query->reply,
                          .reply_capacity = sizeof query->reply.offset + sizeof query->reply.bytes,
                          .expects_long_reply = true,
                          .owner = query};
    connection->client->operations->start(connection->client, &query->call);
    connection->out++;
}

static bool is_awaited(const struct lookup_connection *connection)
{
    return connection && connection->out > 0 && !connection->is_late;
}

static void stop_waiting_for(struct lookup_connection *connection)
{
    connection->is_late = true;
    for (size_t i = 0; i < CALLS_IN_FLIGHT; i++)
        connection->queries[i].excerpt = NULL;
}

static void sleep_on(struct lookup_connection *const *awaited, nfds_t count)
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
static bool await_any(struct fetch_context *fetcher, bool over_rdma)
{
    struct lookup_connection *awaited[MAX_SERVERS];
    nfds_t count = 0;
    for (uint32_t i = 0; i < store_server_count(fetcher->heap->store); i++)
        if (is_awaited(fetcher->lookup_connections[i][over_rdma]))
            awaited[count++] = fetcher->lookup_connections[i][over_rdma];

    idle_note_work(&fetcher->idle);
    for (uint64_t start = clock_now(); count > 0;) {
        bool is_too_long = clock_now() - start > LONGEST_WAIT;
        bool has_replies = false;
        for (nfds_t i = 0; i < count; i++)
            has_replies |= reap(awaited[i]);
        for (nfds_t i = 0; i < count && is_too_long && !has_replies; i++)
            stop_waiting_for(awaited[i]);
        if (has_replies || is_too_long)
            return true;
        if (!idle_keep_polling(&fetcher->idle))
            sleep_on(awaited, count);
    }
    return false;
}

void remote_look_up(struct fetch_context *fetcher, bool over_rdma, struct lookup *const *lookups,
                    size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct remote_location where;
        struct lookup_connection *connection = NULL;
        if (reader_locate(fetcher->reader, lookups[i]->leaf.slot, &where))
            while ((connection = ready_lookup_connection(fetcher, where.server, over_rdma)) &&
                   connection->out == CALLS_IN_FLIGHT)
                await_any(fetcher, over_rdma);
        if (connection)
            ask(connection, where, lookups[i]);
    }
    while (await_any(fetcher, over_rdma))
        continue;
}
