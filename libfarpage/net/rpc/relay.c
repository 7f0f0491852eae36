/*
 * The data path for a server that registers slabs on demand. A transfer whose slab has a handle
 * goes one-sidedly. Any other is cut into calls, whose replies may bring the handle.
 */
#include "net/rpc/relay.h"

#include "base/log.h"
#include "net/rdma/data_path.h"
#include "net/rpc/rpc.h"
#include "net/transfer/handle.h"
#include "net/transfer/watcher.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct relayed_transfer {
    const struct transfer *transfer;
    struct handle *handle; /* Held while it is under way one-sidedly. */
    uint32_t sent_bytes;
    uint32_t done_bytes;
};

struct piece {
    struct rpc_call call;
    struct relayed_transfer *relayed_transfer; /* NULL: the piece is free. */
    uint32_t offset;
    uint32_t length;
    struct {
        struct grant grant;
        uint8_t bytes[MAX_CALL_DATA_BYTES];
    } reply;
};

/* finished <= sent <= started <= finished + depth. */
struct relay {
    struct data_path data_path;
    const struct peer *peer;
    struct data_path *direct;
    struct rpc_client *calls;
    uint64_t started;
    uint64_t sent;
    uint64_t finished;
    uint32_t busy_pieces;
    bool has_slept; /* What woke it may have been the end of the idle connection for calls. */
    struct piece pieces[CALLS_IN_FLIGHT];
    struct {
        struct relay_request header;
        uint8_t bytes[MAX_CALL_DATA_BYTES];
    } request;
    struct relayed_transfer relayed_transfers[];
};

static struct relay *relay_of(struct data_path *data_path)
{
    return (struct relay *)data_path;
}

static struct relayed_transfer *relayed_transfer_at(struct relay *relay, uint64_t position)
{
    return &relay->relayed_transfers[position % relay->data_path.depth];
}

static void start(struct data_path *data_path, const struct transfer *transfer)
{
    struct relay *relay = relay_of(data_path);
    *relayed_transfer_at(relay, relay->started++) = (struct relayed_transfer){.transfer = transfer};
}

static bool send_directly(struct relay *relay, struct relayed_transfer *relayed)
{
    struct transfer direct = *relayed->transfer;
    if (!handle_acquire(direct.slab.handle, direct.kind == TRANSFER_WRITE, &direct.slab))
        return false;
    relayed->handle = direct.slab.handle;
    relayed->sent_bytes = direct.length;
    relay->direct->operations->start(relay->direct, &direct);
    return true;
}

static void send_piece(struct relay *relay, struct relayed_transfer *relayed)
{
    const struct transfer *transfer = relayed->transfer;
    bool is_read = transfer->kind == TRANSFER_READ;
    uint32_t offset = relayed->sent_bytes;
    uint32_t length = (uint32_t)min_u64(transfer->length - offset, MAX_CALL_DATA_BYTES);
    relay->request.header =
        (struct relay_request){transfer->slab.id, transfer->offset + offset, length, offset == 0};
    if (!is_read)
        memcpy(relay->request.bytes, transfer->buffer + offset, length);

    struct piece *piece = relay->pieces;
    while (piece->relayed_transfer)
        piece++;
    piece->relayed_transfer = relayed;
    piece->offset = offset;
    piece->length = length;
    piece->call = (struct rpc_call){
        .procedure = is_read ? PROCEDURE_READ : PROCEDURE_WRITE,
        .request = &relay->request,
        .request_bytes = (uint32_t)sizeof relay->request.header + (is_read ? 0 : length),
        .reply = &piece->reply,
        .reply_capacity = (uint32_t)sizeof piece->reply.grant + (is_read ? length : 0),
        .expects_long_reply = is_read,
        .owner = piece,
    };
    relay->calls->operations->start(relay->calls, &piece->call);
    relay->busy_pieces++;
    relayed->sent_bytes += length;
}

static void send_waiting(struct relay *relay)
{
    while (relay->sent < relay->started) {
        struct relayed_transfer *relayed = relayed_transfer_at(relay, relay->sent);
        if (relayed->sent_bytes > 0 || !send_directly(relay, relayed)) {
            if (relay->busy_pieces == CALLS_IN_FLIGHT)
                return;
            send_piece(relay, relayed);
        }
        relay->sent += relayed->sent_bytes == relayed->transfer->length;
    }
}

static void let_go(struct relayed_transfer *relayed)
{
    if (relayed->handle)
        handle_release(relayed->handle);
    relayed->handle = NULL;
}

static int reap_direct(struct relay *relay, struct error *error)
{
    int count = relay->direct->operations->advance(relay->direct, error);
    for (uint64_t position = relay->finished; count > 0; position++) {
        struct relayed_transfer *relayed = relayed_transfer_at(relay, position);
        if (relayed->handle) {
            let_go(relayed);
            relayed->done_bytes = relayed->sent_bytes;
            count--;
        }
    }
    return count;
}

static int finish_piece(struct relay *relay, struct piece *piece, struct error *error)
{
    const struct transfer *transfer = piece->relayed_transfer->transfer;
    const struct rpc_call *call = &piece->call;
    if (call->status != WIRE_OK || call->reply_bytes != call->reply_capacity)
        return error_set(
            error, -EPROTO, "server %s refused a transfer (%s); check the server's log",
            relay->peer->name, call->status ? wire_status_text(call->status) : "a malformed reply");
    if (transfer->kind == TRANSFER_READ)
        memcpy(transfer->buffer + piece->offset, piece->reply.bytes, piece->length);
    handle_grant(transfer->slab.handle, &piece->reply.grant);
    piece->relayed_transfer->done_bytes += piece->length;
    piece->relayed_transfer = NULL;
    relay->busy_pieces--;
    return 0;
}

static int reap_pieces(struct relay *relay, struct error *error)
{
    struct rpc_call *done = NULL;
    if (relay->busy_pieces == 0 && !relay->has_slept)
        return 0;
    relay->has_slept = false;
    int status = relay->calls->operations->reap(relay->calls, &done, error);
    for (; status >= 0 && done; done = done->next)
        status = finish_piece(relay, done->owner, error);
    return status;
}

static int advance(struct data_path *data_path, struct error *error)
{
    struct relay *relay = relay_of(data_path);
    send_waiting(relay);
    int status = reap_direct(relay, error);
    if (status >= 0)
        status = reap_pieces(relay, error);
    if (status < 0)
        return status;

    int count = 0;
    for (; relay->finished < relay->sent; relay->finished++, count++) {
        const struct relayed_transfer *oldest = relayed_transfer_at(relay, relay->finished);
        if (oldest->done_bytes < oldest->sent_bytes)
            break;
    }
    return count;
}

static bool prepare_wait(struct data_path *data_path)
{
    struct relay *relay = relay_of(data_path);
    bool can_send = relay->sent < relay->started && relay->busy_pieces < CALLS_IN_FLIGHT;
    if (can_send || !relay->direct->operations->prepare_wait(relay->direct))
        return false;
    relay->has_slept = true;
    return relay->calls->operations->prepare_wait(relay->calls);
}

static void close_relay(struct data_path *data_path)
{
    struct relay *relay = relay_of(data_path);
    if (data_path->descriptor >= 0)
        close(data_path->descriptor);
    if (relay->calls)
        relay->calls->operations->close(relay->calls);
    relay->direct->operations->close(relay->direct);
    for (uint64_t position = relay->finished; position < relay->sent; position++)
        let_go(relayed_transfer_at(relay, position));
    free(relay);
}

static int open_calls(struct relay *relay, struct error *error)
{
    int status = rpc_open_rdma(relay->peer, REPLY_ADAPTIVE, &relay->calls, error);
    /* So the limit on locked memory does not bound how many jobs a server takes. */
    if (status == -ENOMEM) {
        log_line(LOG_INFO, "sending misses of the handle cache over TCP: %s", error->text);
        status = rpc_open_tcp(relay->peer, &relay->calls, error);
    }
    if (status < 0)
        return status;

    const int sources[] = {relay->direct->descriptor, relay->calls->descriptor};
    status = relay->data_path.descriptor = watcher_open(sources, COUNT_OF(sources));
    if (status < 0)
        return error_set(error, status,
                         "cannot open a channel to server %s (%s); raise `ulimit -n`",
                         relay->peer->name, strerror(-status));
    return 0;
}

int relay_open(const struct peer *peer, struct arena *arena, uint32_t depth,
               struct data_path **data_path, struct error *error)
{
    static const struct data_path_operations operations = {
        .start = start,
        .advance = advance,
        .prepare_wait = prepare_wait,
        .close = close_relay,
    };
    struct relay *relay = calloc(1, sizeof *relay + depth * sizeof relay->relayed_transfers[0]);
    if (!relay)
        return out_of_memory(error);
    int status = rdma_data_path_open(peer, arena, depth, &relay->direct, error);
    if (status < 0) {
        free(relay);
        return status;
    }
    relay->peer = peer;
    relay->data_path = (struct data_path){&operations, -1, relay->direct->depth};
    status = open_calls(relay, error);
    if (status < 0)
        close_relay(&relay->data_path);
    else
        *data_path = &relay->data_path;
    return status;
}
