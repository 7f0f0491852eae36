/*
 * The server's end of docs/internals/calls.md. The poller takes a connection's doorbells, and
 * workers answer them. Neither ever waits for a client.
 */
#include "rdma/calls.h"

#include "base/clock.h"
#include "base/mutex.h"
#include "diagnostics/counters.h"
#include "diagnostics/log_limit.h"
#include "net/rdma/completions.h"
#include "rdma/poller.h"
#include "session/procedures.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    SEND_QUEUE_LENGTH = 32,
    SENDS_PER_COMPLETION = 8,
};

enum slot_state {
    SLOT_SETTLED, /* Unused, or its reply has been sent. */
    SLOT_BUSY,
    SLOT_BUSY_THEN_SEND,
    SLOT_ANSWERED, /* The server never learns that a reply has been fetched. */
};

struct slot {
    struct task task;
    struct rdma_calls *calls;
    enum slot_state state;
    uint64_t sequence; /* It and the next stay as they are while the slot is busy. */
    uint64_t last_request_at;
    uint32_t frame_bytes;
};

struct goodbye {
    struct task task;
    struct rdma_calls *calls;
};

struct rdma_calls {
    struct polled_queue polled_queue;
    struct goodbye goodbye;
    struct workers *workers;
    void (*end)(void *owner);
    void *owner;
    _Atomic uint32_t holders; /* The poller, and each task. */

    struct session *session;
    struct call_area *area;
    struct ibv_mr *region;
    struct ibv_qp *pair;
    _Atomic uint32_t sends;
    _Atomic uint32_t receives;

    struct mutex lock;
    atomic_bool is_closed;
    bool is_served;
    struct slot slots[CALLS_IN_FLIGHT];
};

void rdma_calls_close(struct rdma_calls *calls)
{
    SCOPED_MUTEX(&calls->lock);
    if (!atomic_exchange(&calls->is_closed, true) && calls->is_served)
        poller_dismiss(&calls->polled_queue);
}

static void disconnect(struct rdma_calls *calls, const char *reason)
{
    static struct log_limit expulsions;
    if (!calls->is_closed)
        log_limit_warn(&expulsions, "closing an RDMA call connection of job %s: %s",
                       session_name(calls->session), reason);
    rdma_calls_close(calls);
}

static void let_go(struct rdma_calls *calls)
{
    if (--calls->holders == 0)
        calls->end(calls->owner);
}

static void send_reply(struct rdma_calls *calls, size_t index, uint32_t frame_bytes)
{
    struct ibv_sge local = {(uintptr_t)calls->area->slots[index], frame_bytes, calls->region->lkey};
    struct ibv_send_wr request = {
        .sg_list = &local,
        .num_sge = 1,
        .opcode = IBV_WR_SEND,
        /* Only a completion makes room in the send queue. */
        .send_flags = ++calls->sends % SENDS_PER_COMPLETION == 0 ? IBV_SEND_SIGNALED : 0,
    };
    struct ibv_send_wr *refused;
    counters.rdma_sends++;
    if (ibv_post_send(calls->pair, &request, &refused) != 0)
        disconnect(calls, "it does not take its replies");
}

static void answer(struct rdma_calls *calls, struct slot *slot)
{
    size_t index = (size_t)(slot - calls->slots);
    _Alignas(uint64_t) uint8_t request[CALL_SLOT_BYTES];
    _Alignas(uint64_t) uint8_t reply[MAX_CALL_BYTES];
    struct call_header header;
    if (!call_slot_take_request(calls->area->slots[index], slot->sequence, request, &header)) {
        disconnect(calls, "it rang for a malformed request");
        return;
    }
    struct invocation call = {.session = calls->session,
                              .procedure = header.code,
                              .request = request + sizeof header,
                              .request_bytes = header.length,
                              .reply = reply};
    enum wire_status status = procedure_run(&call);
    header = (struct call_header){
        .sequence = slot->sequence,
        .kind = CALL_REPLY,
        .code = status,
        .length = call.reply_bytes,
        .server_time = (uint32_t)min_u64(clock_now() - slot->last_request_at, UINT32_MAX),
        .server_sends = calls->sends,
        .server_receives = calls->receives,
    };
    call_slot_set_checksum(&header, reply);

    /* In one step, since a client that has fetched the reply may ring for this slot at once. */
    mutex_lock(&calls->lock);
    call_slot_put(calls->area->slots[index], &header, reply);
    bool sends = slot->state == SLOT_BUSY_THEN_SEND;
    slot->state = sends ? SLOT_SETTLED : SLOT_ANSWERED;
    slot->frame_bytes = call_frame_bytes(&header);
    mutex_unlock(&calls->lock);
    if (sends)
        send_reply(calls, index, call_frame_bytes(&header));
}

static void run_call(struct task *task)
{
    struct slot *slot = (struct slot *)task;
    struct rdma_calls *calls = slot->calls;
    if (!calls->is_closed)
        answer(calls, slot);
    let_go(calls);
}

static void begin_call(struct rdma_calls *calls, const struct call_doorbell *doorbell)
{
    struct slot *slot = &calls->slots[doorbell->slot];
    mutex_lock(&calls->lock);
    bool is_free = slot->state == SLOT_SETTLED || slot->state == SLOT_ANSWERED;
    if (is_free) {
        slot->state = doorbell->kind == DOORBELL_SEND_REPLY ? SLOT_BUSY_THEN_SEND : SLOT_BUSY;
        slot->sequence = doorbell->sequence;
        slot->last_request_at = calls->polled_queue.last_request_at;
    }
    mutex_unlock(&calls->lock);
    if (!is_free) {
        disconnect(calls, "it rang for a busy slot");
        return;
    }
    calls->holders++;
    workers_submit(calls->workers, &slot->task);
}

/* Whichever comes second, this doorbell or the worker's reply, sends it. */
static void send_after_all(struct rdma_calls *calls, const struct call_doorbell *doorbell)
{
    struct slot *slot = &calls->slots[doorbell->slot];
    mutex_lock(&calls->lock);
    enum slot_state found = slot->sequence == doorbell->sequence ? slot->state : SLOT_SETTLED;
    uint32_t frame_bytes = slot->frame_bytes;
    if (found == SLOT_BUSY)
        slot->state = SLOT_BUSY_THEN_SEND;
    else if (found == SLOT_ANSWERED)
        slot->state = SLOT_SETTLED;
    mutex_unlock(&calls->lock);
    if (found == SLOT_ANSWERED)
        send_reply(calls, doorbell->slot, frame_bytes);
    else if (found != SLOT_BUSY)
        disconnect(calls, "it asked for a reply that it is not owed");
}

static int await_doorbell(struct rdma_calls *calls, uint64_t index)
{
    struct ibv_sge local = {(uintptr_t)&calls->area->doorbells[index], sizeof(struct call_doorbell),
                            calls->region->lkey};
    struct ibv_recv_wr request = {.wr_id = index, .sg_list = &local, .num_sge = 1};
    struct ibv_recv_wr *refused;
    calls->receives++;
    counters.rdma_receives++;
    /* Providers disagree on the sign. */
    return -abs(ibv_post_recv(calls->pair, &request, &refused));
}

/* The receive goes back first, so that a client within the rules always finds one. */
static void take_doorbell(struct rdma_calls *calls, const struct ibv_wc *completion)
{
    struct call_doorbell doorbell;
    if (completion->opcode != IBV_WC_RECV ||
        !call_doorbell_take(&calls->area->doorbells[completion->wr_id], completion->byte_len,
                            &doorbell))
        disconnect(calls, "its doorbell was malformed");
    else if (await_doorbell(calls, completion->wr_id) < 0)
        disconnect(calls, "the device refused a receive");
    else if (doorbell.kind == DOORBELL_SEND_AFTER_ALL)
        send_after_all(calls, &doorbell);
    else
        begin_call(calls, &doorbell);
}

static void take_completion(struct polled_queue *polled, const struct ibv_wc *completion)
{
    struct rdma_calls *calls = (struct rdma_calls *)polled;
    if (calls->is_closed || completion->status == IBV_WC_WR_FLUSH_ERR)
        rdma_calls_close(calls);
    else if (completion->status != IBV_WC_SUCCESS)
        disconnect(calls, ibv_wc_status_str(completion->status));
    else if (completion->opcode & IBV_WC_RECV)
        take_doorbell(calls, completion);
}

static void run_goodbye(struct task *task)
{
    let_go(((struct goodbye *)task)->calls);
}

/* Taking a connection apart is slow, so a worker does it. */
static void note_dismissal(struct polled_queue *polled)
{
    struct rdma_calls *calls = (struct rdma_calls *)polled;
    workers_submit(calls->workers, &calls->goodbye.task);
}

struct rdma_calls *rdma_calls_create(struct workers *workers, void (*end)(void *owner), void *owner)
{
    struct rdma_calls *calls = poller_start() ? malloc(sizeof *calls) : NULL;
    if (!calls)
        return NULL;
    uint32_t origin = workers_new_origin(workers);
    *calls =
        (struct rdma_calls){.polled_queue = {.take = take_completion, .dismissed = note_dismissal},
                            .goodbye = {{.run = run_goodbye, .origin = origin}, calls},
                            .workers = workers,
                            .end = end,
                            .owner = owner,
                            .holders = 1};
    for (size_t i = 0; i < CALLS_IN_FLIGHT; i++)
        calls->slots[i] =
            (struct slot){.task = {.run = run_call, .origin = origin}, .calls = calls};
    mutex_init(&calls->lock, RANK_RDMA_CALLS);
    return calls;
}

static int register_area(struct rdma_calls *calls, struct ibv_pd *domain)
{
    void *area =
        mmap(NULL, sizeof *calls->area, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return -errno;
    calls->area = area;
    madvise(area, sizeof *calls->area, MADV_DONTDUMP);
    calls->region =
        ibv_reg_mr(domain, area, sizeof *calls->area,
                   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
    return calls->region ? 0 : verbs_failure();
}

static int create_queues(struct rdma_calls *calls, struct rdma_cm_id *id, struct ibv_pd *domain)
{
    struct polled_queue *queue = &calls->polled_queue;
    int status = completions_create_pair(id, domain, SEND_QUEUE_LENGTH, DOORBELLS_IN_FLIGHT,
                                         &queue->notifications, &queue->completions);
    calls->pair = id->qp;
    return status < 0 ? status : -abs(ibv_req_notify_cq(queue->completions, 0));
}

int rdma_calls_prepare(struct rdma_calls *calls, struct session *session, struct rdma_cm_id *id,
                       struct ibv_pd *domain, struct rdma_admission *admission)
{
    calls->session = session;
    int status = register_area(calls, domain);
    if (status == 0)
        status = create_queues(calls, id, domain);
    for (uint64_t i = 0; status == 0 && i < DOORBELLS_IN_FLIGHT; i++)
        status = await_doorbell(calls, i);
    if (status == 0)
        *admission = (struct rdma_admission){.status = WIRE_OK,
                                             .remote_key = calls->region->rkey,
                                             .remote_address = (uintptr_t)calls->area};
    return status;
}

void rdma_calls_serve(struct rdma_calls *calls)
{
    SCOPED_MUTEX(&calls->lock);
    calls->is_served = true;
    if (calls->is_closed || !poller_watch(&calls->polled_queue)) {
        calls->is_closed = true;
        poller_dismiss(&calls->polled_queue);
    }
}

void rdma_calls_strip(struct rdma_calls *calls)
{
    if (calls->polled_queue.completions)
        ibv_destroy_cq(calls->polled_queue.completions);
    if (calls->polled_queue.notifications)
        ibv_destroy_comp_channel(calls->polled_queue.notifications);
    if (calls->region)
        ibv_dereg_mr(calls->region);
    if (calls->area)
        munmap(calls->area, sizeof *calls->area);
}

void rdma_calls_free(struct rdma_calls *calls)
{
    /* Whoever dismissed its polled queue may not have let go of the lock yet. */
    mutex_lock(&calls->lock);
    mutex_unlock(&calls->lock);
    free(calls);
}
