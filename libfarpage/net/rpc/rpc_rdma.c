/*
 * The client's end of docs/internals/calls.md.
 *
 * There are as many buffers as slots. A call takes one for its request, and fetches into it. A call
 * whose reply is to be sent posts its buffer as a receive instead, and any such call's reply may
 * land there. By then the request has left it, because receives are posted in the order of the
 * doorbells, and the server sends one reply for each doorbell.
 */
#include "net/rpc/rpc.h"

#include "net/rdma/connection.h"
#include "net/rpc/reply_path.h"
#include "net/transfer/watcher.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    WORK_REQUESTS = 64,
    WORK_REQUESTS_PER_STEP = 2,
    COMPLETIONS_PER_POLL = 16,
    SMALL_FRAME_BYTES = 256,
    /* A work request's id is its number times this, plus the slot that waits for it. */
    NO_SLOT = CALLS_IN_FLIGHT,
    SLOT_TAGS,
};

enum step {
    FREE,
    TO_RING,
    RINGING, /* A fetch right behind the doorbell would always be too early. */
    TO_FETCH,
    FETCHING,
    TO_ASK,
    AWAITING_SEND,
};

struct pending_call {
    enum step step;
    struct rpc_call *call;
    uint64_t sequence;
    uint32_t buffer;
    uint32_t held_bytes;   /* Of the reply's frame. */
    uint32_t wanted_bytes; /* The same, once the next fetch is back. */
    uint32_t empty_fetches;
    uint64_t started_at;
    uint64_t fetch_at; /* When the next is due, or the present one was posted. */
};

struct rdma_client {
    struct rpc_client client;
    const struct peer *peer;
    struct arena *arena;
    struct call_area *area;
    struct rdma_connection connection;
    int timer; /* For fetches that pause. */
    bool timer_is_set;
    struct reply_policy policy;
    struct rpc_counts counts;

    uint64_t sequence;
    struct pending_call pending_calls[CALLS_IN_FLIGHT]; /* By the server's slot. */
    bool buffer_is_taken[CALLS_IN_FLIGHT];
    struct rpc_call *done;
    int done_count;

    uint64_t posted; /* Work requests, as the next two. */
    uint64_t signalled;
    uint64_t retired;
    uint32_t batch_length;
    struct rdma_work batch[WORK_REQUESTS_PER_STEP * CALLS_IN_FLIGHT];

    uint64_t checked_at;
    int failure;
    const char *failure_text;
};

static struct rdma_client *rdma_client_of(struct rpc_client *client)
{
    return (struct rdma_client *)client;
}

static void fail(struct rdma_client *rdma, int code, const char *text)
{
    if (rdma->failure == 0) {
        rdma->failure = code;
        rdma->failure_text = text;
    }
}

static void start(struct rpc_client *client, struct rpc_call *call)
{
    struct rdma_client *rdma = rdma_client_of(client);
    uint32_t slot = 0;
    uint32_t buffer = 0;
    while (slot < CALLS_IN_FLIGHT && rdma->pending_calls[slot].step != FREE)
        slot++;
    while (buffer < CALLS_IN_FLIGHT && rdma->buffer_is_taken[buffer])
        buffer++;
    if (slot == CALLS_IN_FLIGHT || buffer == CALLS_IN_FLIGHT ||
        call->request_bytes > MAX_CALL_BYTES) {
        fail(rdma, -EINVAL, "a call was too long, or one too many");
        return;
    }

    struct call_header header = {.sequence = ++rdma->sequence,
                                 .kind = CALL_REQUEST,
                                 .code = call->procedure,
                                 .length = call->request_bytes};
    call_slot_set_checksum(&header, call->request);
    call_slot_put(rdma->area->slots[buffer], &header, call->request);
    rdma->buffer_is_taken[buffer] = true;
    rdma->pending_calls[slot] = (struct pending_call){.step = TO_RING,
                                                      .call = call,
                                                      .sequence = header.sequence,
                                                      .buffer = buffer,
                                                      .started_at = clock_now()};
}

static void add_work(struct rdma_client *rdma, enum ibv_wr_opcode opcode, const void *local,
                     uint32_t length, uint64_t remote_offset, uint32_t waiting_slot)
{
    const struct rdma_admission *area = &rdma->connection.admission;
    struct rdma_work *work = &rdma->batch[rdma->batch_length];
    /* Only a completion makes room in the send queue. */
    rdma->posted++;
    if (waiting_slot != NO_SLOT ||
        rdma->posted - rdma->signalled >= rdma->connection.work_requests / 2)
        rdma->signalled = rdma->posted;
    work->local = (struct ibv_sge){(uintptr_t)local, length, rdma->connection.region->lkey};
    work->request = (struct ibv_send_wr){
        .wr_id = rdma->posted * SLOT_TAGS + waiting_slot,
        .sg_list = &work->local,
        .num_sge = 1,
        .opcode = opcode,
        .send_flags = rdma->signalled == rdma->posted ? IBV_SEND_SIGNALED : 0,
        .wr.rdma = {area->remote_address + remote_offset, area->remote_key},
    };
    if (rdma->batch_length++ > 0)
        work[-1].request.next = &work->request;
}

static void post_receive(struct rdma_client *rdma, uint32_t buffer)
{
    struct ibv_sge local = {(uintptr_t)rdma->area->slots[buffer], CALL_SLOT_BYTES,
                            rdma->connection.region->lkey};
    struct ibv_recv_wr request = {.wr_id = buffer, .sg_list = &local, .num_sge = 1};
    struct ibv_recv_wr *refused;
    if (ibv_post_recv(rdma->connection.id->qp, &request, &refused) != 0)
        fail(rdma, -EIO, "the device refused a receive");
    rdma->counts.receives++;
}

static void ring(struct rdma_client *rdma, uint32_t slot, enum doorbell_kind kind)
{
    struct pending_call *pending = &rdma->pending_calls[slot];
    pending->step = kind == DOORBELL_LEAVE_REPLY ? RINGING : AWAITING_SEND;
    if (pending->step == AWAITING_SEND)
        post_receive(rdma, pending->buffer);
    struct call_doorbell *doorbell =
        &rdma->area->doorbells[slot * DOORBELLS_PER_CALL + (kind == DOORBELL_SEND_AFTER_ALL)];
    *doorbell = (struct call_doorbell){pending->sequence, slot, kind};
    add_work(rdma, IBV_WR_SEND, doorbell, sizeof *doorbell, 0,
             pending->step == RINGING ? slot : NO_SLOT);
    rdma->counts.sends++;
}

static void take_step(struct rdma_client *rdma, uint32_t slot, uint64_t now)
{
    struct pending_call *pending = &rdma->pending_calls[slot];
    uint8_t *buffer = rdma->area->slots[pending->buffer];
    uint64_t place = (uint64_t)slot * CALL_SLOT_BYTES;
    if (pending->step == TO_RING) {
        uint32_t length = (uint32_t)sizeof(struct call_header) + pending->call->request_bytes;
        add_work(rdma, IBV_WR_RDMA_WRITE, buffer, length, place, NO_SLOT);
        rdma->counts.writes++;
        ring(rdma, slot,
             reply_policy_wants_sent(&rdma->policy) ? DOORBELL_SEND_REPLY : DOORBELL_LEAVE_REPLY);
    } else if (pending->step == TO_ASK) {
        ring(rdma, slot, DOORBELL_SEND_AFTER_ALL);
    } else if (pending->step == TO_FETCH && pending->fetch_at <= now) {
        add_work(rdma, IBV_WR_RDMA_READ, buffer + pending->held_bytes,
                 pending->wanted_bytes - pending->held_bytes, place + pending->held_bytes, slot);
        rdma->counts.reads++;
        pending->step = FETCHING;
        pending->fetch_at = now;
    }
}

static bool has_room(const struct rdma_client *rdma)
{
    return rdma->posted - rdma->retired + WORK_REQUESTS_PER_STEP <= rdma->connection.work_requests;
}

static void take_steps(struct rdma_client *rdma, uint64_t now)
{
    rdma->batch_length = 0;
    for (uint32_t slot = 0; slot < CALLS_IN_FLIGHT && has_room(rdma); slot++)
        take_step(rdma, slot, now);
    struct ibv_send_wr *refused;
    if (rdma->batch_length > 0 &&
        ibv_post_send(rdma->connection.id->qp, &rdma->batch[0].request, &refused) != 0)
        fail(rdma, -EIO, "the device refused a request");
}

static void finish(struct rdma_client *rdma, struct pending_call *pending, uint32_t buffer,
                   const struct call_header *header)
{
    struct rpc_call *call = pending->call;
    if (header->length > call->reply_capacity) {
        fail(rdma, -EPROTO, "a reply was longer than its call allows");
        return;
    }
    if (header->length > 0)
        memcpy(call->reply, rdma->area->slots[buffer] + sizeof *header, header->length);
    call->reply_bytes = header->length;
    call->status = header->code;
    call->next = rdma->done;
    rdma->done = call;
    rdma->done_count++;
    pending->step = FREE;
    rdma->buffer_is_taken[buffer] = false;

    reply_policy_note_reply(&rdma->policy, pending->empty_fetches, header->server_time);
    /* Replies overtake one another, so a count may seem to fall. */
    struct rpc_counts *counts = &rdma->counts;
    int32_t sends = (int32_t)(header->server_sends - (uint32_t)counts->server_sends);
    int32_t receives = (int32_t)(header->server_receives - (uint32_t)counts->server_receives);
    counts->server_sends += sends > 0 ? (uint64_t)sends : 0;
    counts->server_receives += receives > 0 ? (uint64_t)receives : 0;
}

static void fetch_from_start(struct pending_call *pending, uint64_t when)
{
    const struct rpc_call *call = pending->call;
    uint64_t most = sizeof(struct call_header) + min_u64(call->reply_capacity, MAX_CALL_BYTES);
    pending->step = TO_FETCH;
    pending->fetch_at = when;
    pending->held_bytes = 0;
    pending->wanted_bytes =
        (uint32_t)(call->expects_long_reply ? most : min_u64(most, SMALL_FRAME_BYTES));
}

static void examine_fetch(struct rdma_client *rdma, struct pending_call *pending, uint64_t now)
{
    reply_policy_note_fetch(&rdma->policy, now - pending->fetch_at);
    struct call_header header;
    enum call_finding finding =
        call_slot_examine(rdma->area->slots[pending->buffer], pending->wanted_bytes, CALL_REPLY,
                          pending->sequence, &header);
    if (finding == CALL_WHOLE) {
        finish(rdma, pending, pending->buffer, &header);
    } else if (finding == CALL_PARTIAL) {
        pending->step = TO_FETCH;
        pending->held_bytes = pending->wanted_bytes;
        pending->wanted_bytes = call_frame_bytes(&header);
    } else {
        rdma->counts.empty_reads += pending->held_bytes > 0 ? 2 : 1;
        uint32_t empty = ++pending->empty_fetches;
        if (reply_policy_gives_up(&rdma->policy, empty))
            pending->step = TO_ASK;
        else
            fetch_from_start(pending, now + reply_policy_pause(empty, now - pending->started_at));
    }
}

static void examine_sent(struct rdma_client *rdma, uint32_t buffer, uint32_t count)
{
    for (uint32_t slot = 0; slot < CALLS_IN_FLIGHT; slot++) {
        struct pending_call *pending = &rdma->pending_calls[slot];
        struct call_header header;
        if (pending->step == AWAITING_SEND &&
            call_slot_examine(rdma->area->slots[buffer], count, CALL_REPLY, pending->sequence,
                              &header) == CALL_WHOLE) {
            finish(rdma, pending, buffer, &header);
            return;
        }
    }
    fail(rdma, -EPROTO, "a reply was damaged, or answered no call");
}

static void complete(struct rdma_client *rdma, const struct ibv_wc *completion, uint64_t now)
{
    uint64_t slot = completion->wr_id % SLOT_TAGS;
    if (completion->status != IBV_WC_SUCCESS) {
        fail(rdma, -EIO, ibv_wc_status_str(completion->status));
    } else if (completion->opcode == IBV_WC_RECV) {
        examine_sent(rdma, (uint32_t)completion->wr_id, completion->byte_len);
    } else {
        rdma->retired = completion->wr_id / SLOT_TAGS;
        if (slot != NO_SLOT && rdma->pending_calls[slot].step == RINGING)
            fetch_from_start(&rdma->pending_calls[slot], now);
        else if (slot != NO_SLOT)
            examine_fetch(rdma, &rdma->pending_calls[slot], now);
    }
}

static void poll_completions(struct rdma_client *rdma, uint64_t now)
{
    struct ibv_wc completions[COMPLETIONS_PER_POLL];
    int count = COMPLETIONS_PER_POLL;
    while (count == COMPLETIONS_PER_POLL) {
        count = ibv_poll_cq(rdma->connection.completions, COMPLETIONS_PER_POLL, completions);
        if (count < 0)
            fail(rdma, -EIO, "the completion queue failed");
        for (int i = 0; i < count && rdma->failure == 0; i++)
            complete(rdma, &completions[i], now);
    }
}

static void check_connection(struct rdma_client *rdma, uint64_t now)
{
    rdma->checked_at = now;
    if (rdma_connection_has_ended(&rdma->connection))
        fail(rdma, -ECONNRESET, "disconnected");
}

static int reap(struct rpc_client *client, struct rpc_call **done, struct error *error)
{
    struct rdma_client *rdma = rdma_client_of(client);
    uint64_t now = clock_now();
    poll_completions(rdma, now);
    if (rdma->failure == 0)
        take_steps(rdma, now);
    if (rdma->done_count == 0 && now - rdma->checked_at > CHECK_CONNECTION_EVERY)
        check_connection(rdma, now);

    int count = rdma->done_count;
    *done = rdma->done;
    rdma->done = NULL;
    rdma->done_count = 0;
    if (count > 0 || rdma->failure == 0)
        return count;
    return error_set(error, rdma->failure,
                     "lost the connection to server %s (RDMA: %s); check the server's log and the "
                     "network",
                     rdma->peer->name, rdma->failure_text);
}

/* UINT64_MAX: only a completion can give it work. */
static uint64_t next_step_at(const struct rdma_client *rdma)
{
    uint64_t soonest = UINT64_MAX;
    for (uint32_t slot = 0; slot < CALLS_IN_FLIGHT && has_room(rdma); slot++) {
        const struct pending_call *pending = &rdma->pending_calls[slot];
        if (pending->step == TO_RING || pending->step == TO_ASK)
            soonest = 0;
        else if (pending->step == TO_FETCH)
            soonest = min_u64(soonest, pending->fetch_at);
    }
    return soonest;
}

/* Setting it, or unsetting it, also clears an old expiry. */
static void set_timer(struct rdma_client *rdma, uint64_t when)
{
    struct itimerspec setting = {0};
    if (when != UINT64_MAX)
        setting.it_value = clock_timespec(when);
    if (when != UINT64_MAX || rdma->timer_is_set)
        timerfd_settime(rdma->timer, TFD_TIMER_ABSTIME, &setting, NULL);
    rdma->timer_is_set = when != UINT64_MAX;
}

static bool prepare_wait(struct rpc_client *client)
{
    struct rdma_client *rdma = rdma_client_of(client);
    if (rdma_connection_arm(&rdma->connection) < 0)
        fail(rdma, -EIO, "the completion queue failed");
    uint64_t now = clock_now();
    /* What completed before it was armed raises no notification. */
    poll_completions(rdma, now);
    check_connection(rdma, now);
    uint64_t when = next_step_at(rdma);
    if (rdma->done_count > 0 || rdma->failure != 0 || when <= now)
        return false;
    set_timer(rdma, when);
    return true;
}

static void close_client(struct rpc_client *client)
{
    struct rdma_client *rdma = rdma_client_of(client);
    if (client->descriptor >= 0)
        close(client->descriptor);
    if (rdma->timer >= 0)
        close(rdma->timer);
    rdma_connection_close(&rdma->connection);
    arena_destroy(rdma->arena);
    free(rdma);
}

int rpc_open_rdma(const struct peer *peer, enum reply_path path, struct rpc_client **client,
                  struct error *error)
{
    static const struct rpc_operations operations = {
        .start = start,
        .reap = reap,
        .prepare_wait = prepare_wait,
        .close = close_client,
    };
    struct rdma_client *rdma = calloc(1, sizeof *rdma);
    if (!rdma || arena_create(sizeof *rdma->area, &rdma->arena) < 0) {
        free(rdma);
        return out_of_memory(error);
    }
    struct deadline deadline = deadline_after(peer->timeout);
    int status = rdma_connection_open(&rdma->connection, peer, WIRE_CALLS, rdma->arena,
                                      WORK_REQUESTS, &deadline, error);
    if (status < 0) {
        arena_destroy(rdma->arena);
        free(rdma);
        return status;
    }
    rdma->client.operations = &operations;
    rdma->peer = peer;
    rdma->area = (struct call_area *)arena_memory(rdma->arena);
    rdma->policy.path = path;

    rdma->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    const int sources[] = {rdma->connection.notifications->fd, rdma->connection.events->fd,
                           rdma->timer};
    status = rdma->client.descriptor =
        rdma->timer < 0 ? -errno : watcher_open(sources, COUNT_OF(sources));
    if (status < 0) {
        close_client(&rdma->client);
        return error_set(error, status, "cannot make calls to server %s (%s); raise `ulimit -n`",
                         peer->name, strerror(-status));
    }
    *client = &rdma->client;
    return 0;
}

struct rpc_counts rpc_rdma_counts(const struct rpc_client *client)
{
    return ((const struct rdma_client *)client)->counts;
}
