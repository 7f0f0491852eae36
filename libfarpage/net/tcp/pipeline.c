#include "net/tcp/pipeline.h"

#include "base/units.h"

#include <errno.h>
#include <stdlib.h>

struct exchange {
    struct wire_request request;
    struct wire_reply reply;
    uint8_t *buffer;
};

/* What one exchange puts into one flow. */
struct frame {
    struct iovec header;
    struct iovec payload;
};

int pipeline_init(struct pipeline *pipeline, const struct peer *peer, uint32_t depth)
{
    *pipeline = (struct pipeline){.peer = peer, .depth = depth};
    pipeline->exchanges = calloc(depth, sizeof *pipeline->exchanges);
    return pipeline->exchanges ? 0 : -ENOMEM;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    free(pipeline->exchanges);
}

static struct exchange *exchange_at(const struct pipeline *pipeline, uint64_t position)
{
    return &pipeline->exchanges[position % pipeline->depth];
}

void pipeline_start(struct pipeline *pipeline, const struct transfer *transfer)
{
    uint32_t operation = transfer->kind == TRANSFER_READ ? WIRE_READ : WIRE_WRITE;
    *exchange_at(pipeline, pipeline->started++) = (struct exchange){
        .request = {operation, transfer->slab.id, transfer->offset, transfer->length},
        .buffer = transfer->buffer,
    };
}

static struct frame frame_at(const struct pipeline *pipeline, const struct flow *flow,
                             uint64_t position)
{
    struct exchange *exchange = exchange_at(pipeline, position);
    bool outgoing = flow == &pipeline->outgoing;
    bool has_payload = exchange->request.operation == (outgoing ? WIRE_WRITE : WIRE_READ);
    return (struct frame){
        .header = outgoing ? (struct iovec){&exchange->request, sizeof exchange->request}
                           : (struct iovec){&exchange->reply, sizeof exchange->reply},
        .payload = {exchange->buffer, has_payload ? exchange->request.length : 0},
    };
}

static void append_part(struct flow *flow, struct iovec part, size_t *skip)
{
    size_t skipped = min_u64(*skip, part.iov_len);
    *skip -= skipped;
    if (skipped < part.iov_len)
        flow->vectors[flow->message.msg_iovlen++] =
            (struct iovec){(char *)part.iov_base + skipped, part.iov_len - skipped};
}

static struct msghdr *describe(const struct pipeline *pipeline, struct flow *flow)
{
    if (flow->position == pipeline->started)
        return NULL;

    flow->message = (struct msghdr){.msg_iov = flow->vectors};
    size_t skip = flow->partial;
    for (uint64_t at = flow->position;
         at < pipeline->started && flow->message.msg_iovlen + 2 <= PIPELINE_VECTORS; at++) {
        struct frame frame = frame_at(pipeline, flow, at);
        append_part(flow, frame.header, &skip);
        append_part(flow, frame.payload, &skip);
    }
    return &flow->message;
}

bool pipeline_has_unsent(const struct pipeline *pipeline)
{
    return pipeline->outgoing.position < pipeline->started;
}

struct msghdr *pipeline_to_send(struct pipeline *pipeline)
{
    return describe(pipeline, &pipeline->outgoing);
}

struct msghdr *pipeline_to_receive(struct pipeline *pipeline)
{
    return describe(pipeline, &pipeline->incoming);
}

static int check_reply(const struct pipeline *pipeline, struct frame frame, struct error *error)
{
    const struct wire_reply *reply = frame.header.iov_base;
    if (reply->status == WIRE_OK && reply->length == frame.payload.iov_len)
        return 0;
    return error_set(error, -EPROTO, "server %s refused a transfer (%s); check the server's log",
                     pipeline->peer->name,
                     reply->status ? wire_status_text(reply->status) : "a malformed reply");
}

static int note(struct pipeline *pipeline, struct flow *flow, ssize_t result, struct error *error)
{
    if (result == -EAGAIN || result == -EINTR)
        return 0;
    if (result <= 0)
        return peer_lost(pipeline->peer, result < 0 ? (int)result : -ECONNRESET, error);

    flow->partial += (size_t)result;
    while (flow->partial > 0) {
        struct frame frame = frame_at(pipeline, flow, flow->position);
        if (flow == &pipeline->incoming && flow->partial >= frame.header.iov_len) {
            int status = check_reply(pipeline, frame, error);
            if (status < 0)
                return status;
        }
        size_t frame_bytes = frame.header.iov_len + frame.payload.iov_len;
        if (flow->partial < frame_bytes)
            break;
        flow->partial -= frame_bytes;
        flow->position++;
    }
    return 0;
}

int pipeline_note_sent(struct pipeline *pipeline, ssize_t result, struct error *error)
{
    return note(pipeline, &pipeline->outgoing, result, error);
}

int pipeline_note_received(struct pipeline *pipeline, ssize_t result, struct error *error)
{
    return note(pipeline, &pipeline->incoming, result, error);
}

int pipeline_collect(struct pipeline *pipeline)
{
    uint64_t before = pipeline->finished;
    pipeline->finished = min_u64(pipeline->outgoing.position, pipeline->incoming.position);
    return (int)(pipeline->finished - before);
}
