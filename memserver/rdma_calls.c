/*
 * The server's end of docs/internals/calls.md. The porter takes a connection's bells, and workers
 * answer them. Neither ever waits for a client.
 *
 * Lock order: a session's, a connection's, the porter's.
 */
#include "rdma_calls.h"

#include "base/clock.h"
#include "net/completions.h"
#include "porter.h"
#include "procedures.h"
#include "tally.h"
#include "throttle.h"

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
    uint64_t rung_at;
    uint32_t frame_bytes;
};

struct farewell {
    struct task task;
    struct rdma_calls *calls;
};

struct rdma_calls {
    struct door door;
    struct farewell farewell;
    struct workers *workers;
    void (*end)(void *owner);
    void *owner;
    _Atomic uint32_t holders; /* The porter, and each task. */

    struct session *session;
    struct call_area *area;
    struct ibv_mr *region;
    struct ibv_qp *pair;
    _Atomic uint32_t sends;
    _Atomic uint32_t receives;

    pthread_mutex_t lock;
    atomic_bool is_closed;
    bool is_served;
    struct slot slots[CALLS_IN_FLIGHT];
};

void rdma_calls_close(struct rdma_calls *calls)
{
    pthread_mutex_lock(&calls->lock);
    if (!atomic_exchange(&calls->is_closed, true) && calls->is_served)
        porter_dismiss(&calls->door);
    pthread_mutex_unlock(&calls->lock);
}

static void expel(struct rdma_calls *calls, const char *reason)
{
    static struct throttle expulsions;
    if (!calls->is_closed)
        throttle_warn(&expulsions, "closing an RDMA call connection of job %s: %s",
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
    tally.rdma_sends++;
    if (ibv_post_send(calls->pair, &request, &refused) != 0)
        expel(calls, "it does not take its replies");
}

static void answer(struct rdma_calls *calls, struct slot *slot)
{
    size_t index = (size_t)(slot - calls->slots);
    _Alignas(uint64_t) uint8_t request[CALL_SLOT_BYTES];
    _Alignas(uint64_t) uint8_t reply[MAX_CALL_BYTES];
    struct call_header header;
    if (!call_slot_take_request(calls->area->slots[index], slot->sequence, request, &header)) {
        expel(calls, "it rang for a malformed request");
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
        .server_time = (uint32_t)min_u64(clock_now() - slot->rung_at, UINT32_MAX),
        .server_sends = calls->sends,
        .server_receives = calls->receives,
    };
    call_slot_seal(&header, reply);

    /* In one step, since a client that has fetched the reply may ring for this slot at once. */
    pthread_mutex_lock(&calls->lock);
    call_slot_put(calls->area->slots[index], &header, reply);
    bool sends = slot->state == SLOT_BUSY_THEN_SEND;
    slot->state = sends ? SLOT_SETTLED : SLOT_ANSWERED;
    slot->frame_bytes = call_frame_bytes(&header);
    pthread_mutex_unlock(&calls->lock);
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

static void begin_call(struct rdma_calls *calls, const struct call_bell *bell)
{
    struct slot *slot = &calls->slots[bell->slot];
    pthread_mutex_lock(&calls->lock);
    bool is_free = slot->state == SLOT_SETTLED || slot->state == SLOT_ANSWERED;
    if (is_free) {
        slot->state = bell->kind == BELL_SEND_REPLY ? SLOT_BUSY_THEN_SEND : SLOT_BUSY;
        slot->sequence = bell->sequence;
        slot->rung_at = calls->door.rung_at;
    }
    pthread_mutex_unlock(&calls->lock);
    if (!is_free) {
        expel(calls, "it rang for a busy slot");
        return;
    }
    calls->holders++;
    workers_submit(calls->workers, &slot->task);
}

/* Whichever comes second, this bell or the worker's reply, sends it. */
static void send_after_all(struct rdma_calls *calls, const struct call_bell *bell)
{
    struct slot *slot = &calls->slots[bell->slot];
    pthread_mutex_lock(&calls->lock);
    enum slot_state found = slot->sequence == bell->sequence ? slot->state : SLOT_SETTLED;
    uint32_t frame_bytes = slot->frame_bytes;
    if (found == SLOT_BUSY)
        slot->state = SLOT_BUSY_THEN_SEND;
    else if (found == SLOT_ANSWERED)
        slot->state = SLOT_SETTLED;
    pthread_mutex_unlock(&calls->lock);
    if (found == SLOT_ANSWERED)
        send_reply(calls, bell->slot, frame_bytes);
    else if (found != SLOT_BUSY)
        expel(calls, "it asked for a reply that it is not owed");
}

static int await_bell(struct rdma_calls *calls, uint64_t index)
{
    struct ibv_sge local = {(uintptr_t)&calls->area->bells[index], sizeof(struct call_bell),
                            calls->region->lkey};
    struct ibv_recv_wr request = {.wr_id = index, .sg_list = &local, .num_sge = 1};
    struct ibv_recv_wr *refused;
    calls->receives++;
    tally.rdma_receives++;
    /* Providers disagree on the sign. */
    return -abs(ibv_post_recv(calls->pair, &request, &refused));
}

/* The receive goes back first, so that a client within the rules always finds one. */
static void take_bell(struct rdma_calls *calls, const struct ibv_wc *completion)
{
    struct call_bell bell;
    if (completion->opcode != IBV_WC_RECV ||
        !call_bell_take(&calls->area->bells[completion->wr_id], completion->byte_len, &bell))
        expel(calls, "its bell was malformed");
    else if (await_bell(calls, completion->wr_id) < 0)
        expel(calls, "the device refused a receive");
    else if (bell.kind == BELL_SEND_AFTER_ALL)
        send_after_all(calls, &bell);
    else
        begin_call(calls, &bell);
}

static void take_completion(struct door *door, const struct ibv_wc *completion)
{
    struct rdma_calls *calls = (struct rdma_calls *)door;
    if (calls->is_closed || completion->status == IBV_WC_WR_FLUSH_ERR)
        rdma_calls_close(calls);
    else if (completion->status != IBV_WC_SUCCESS)
        expel(calls, ibv_wc_status_str(completion->status));
    else if (completion->opcode & IBV_WC_RECV)
        take_bell(calls, completion);
}

static void run_farewell(struct task *task)
{
    let_go(((struct farewell *)task)->calls);
}

/* Taking a connection apart is slow, so a worker does it. */
static void note_dismissal(struct door *door)
{
    struct rdma_calls *calls = (struct rdma_calls *)door;
    workers_submit(calls->workers, &calls->farewell.task);
}

struct rdma_calls *rdma_calls_create(struct workers *workers, void (*end)(void *owner), void *owner)
{
    struct rdma_calls *calls = porter_start() ? malloc(sizeof *calls) : NULL;
    if (!calls)
        return NULL;
    uint32_t origin = workers_new_origin(workers);
    *calls = (struct rdma_calls){.door = {.take = take_completion, .dismissed = note_dismissal},
                                 .farewell = {{.run = run_farewell, .origin = origin}, calls},
                                 .workers = workers,
                                 .end = end,
                                 .owner = owner,
                                 .holders = 1};
    for (size_t i = 0; i < CALLS_IN_FLIGHT; i++)
        calls->slots[i] =
            (struct slot){.task = {.run = run_call, .origin = origin}, .calls = calls};
    pthread_mutex_init(&calls->lock, NULL);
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
    calls->door.notifications = completions_open_channel(id->verbs);
    if (!calls->door.notifications)
        return verbs_failure();
    calls->door.completions = completions_create(id->verbs, SEND_QUEUE_LENGTH + BELLS_IN_FLIGHT,
                                                 calls->door.notifications);
    struct ibv_qp_init_attr shape = {
        .send_cq = calls->door.completions,
        .recv_cq = calls->door.completions,
        .cap = {.max_send_wr = SEND_QUEUE_LENGTH,
                .max_recv_wr = BELLS_IN_FLIGHT,
                .max_send_sge = 1,
                .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
    };
    if (!calls->door.completions || rdma_create_qp(id, domain, &shape) != 0)
        return verbs_failure();
    calls->pair = id->qp;
    return -abs(ibv_req_notify_cq(calls->door.completions, 0));
}

int rdma_calls_equip(struct rdma_calls *calls, struct session *session, struct rdma_cm_id *id,
                     struct ibv_pd *domain, struct rdma_admission *admission)
{
    calls->session = session;
    int status = register_area(calls, domain);
    if (status == 0)
        status = create_queues(calls, id, domain);
    for (uint64_t i = 0; status == 0 && i < BELLS_IN_FLIGHT; i++)
        status = await_bell(calls, i);
    if (status == 0)
        *admission = (struct rdma_admission){.status = WIRE_OK,
                                             .remote_key = calls->region->rkey,
                                             .remote_address = (uintptr_t)calls->area};
    return status;
}

void rdma_calls_serve(struct rdma_calls *calls)
{
    pthread_mutex_lock(&calls->lock);
    calls->is_served = true;
    if (calls->is_closed || !porter_watch(&calls->door)) {
        calls->is_closed = true;
        porter_dismiss(&calls->door);
    }
    pthread_mutex_unlock(&calls->lock);
}

void rdma_calls_strip(struct rdma_calls *calls)
{
    if (calls->door.completions)
        ibv_destroy_cq(calls->door.completions);
    if (calls->door.notifications)
        ibv_destroy_comp_channel(calls->door.notifications);
    if (calls->region)
        ibv_dereg_mr(calls->region);
    if (calls->area)
        munmap(calls->area, sizeof *calls->area);
}

void rdma_calls_free(struct rdma_calls *calls)
{
    /* Whoever dismissed its door may not have let go of the lock yet. */
    pthread_mutex_lock(&calls->lock);
    pthread_mutex_unlock(&calls->lock);
    pthread_mutex_destroy(&calls->lock);
    free(calls);
}
