/* Posts verbs by hand, to do what rpc_rdma.c never would. */
#include "probing.h"

#include "base/clock.h"
#include "net/rdma/connection.h"

#include <stdlib.h>

enum {
    WORK_REQUESTS = 64,
    REQUEST_SLOT = 0, /* Of the client's own area, as the next. */
    REPLY_SLOT = 1,
    SEQUENCE = 7,
};

static struct rdma_connection connection;
static struct arena *arena;
static struct call_area *area;
static uint32_t doorbells_rung;

TestSuite(rdma_offences, .init = need_device);

static void connect_by_hand(void)
{
    struct error error;
    struct deadline deadline = deadline_after(NEVER);
    cr_assert_eq(arena_create(sizeof *area, &arena), 0);
    area = (struct call_area *)arena_memory(arena);
    cr_assert_eq(rdma_connection_open(&connection, link_peer(session), WIRE_CALLS, arena,
                                      WORK_REQUESTS, &deadline, &error),
                 0, "%s", error.text);
}

static void disconnect(void)
{
    rdma_connection_close(&connection);
    arena_destroy(arena);
}

/* It may fail, once the server has hung up. */
static void post(enum ibv_wr_opcode opcode, const void *local, size_t length, uint64_t offset)
{
    struct ibv_sge piece = {(uintptr_t)local, (uint32_t)length, connection.region->lkey};
    struct ibv_send_wr request = {
        .sg_list = &piece,
        .num_sge = 1,
        .opcode = opcode,
        .send_flags = opcode == IBV_WR_RDMA_READ ? IBV_SEND_SIGNALED : 0,
        .wr.rdma = {connection.admission.remote_address + offset, connection.admission.remote_key},
    };
    struct ibv_send_wr *refused;
    ibv_post_send(connection.id->qp, &request, &refused);
}

static struct ibv_wc await_completion(void)
{
    struct ibv_wc completion;
    for (uint64_t start = clock_now(); ibv_poll_cq(connection.completions, 1, &completion) == 0;
         clock_sleep(MILLISECOND))
        cr_assert_lt(clock_now() - start, NEVER);
    return completion;
}

static struct call_header *prepare_request(void)
{
    struct probe_request request = {MAX_PROBE_MICROSECONDS, 8, 0};
    struct call_header header = {.sequence = SEQUENCE,
                                 .kind = CALL_REQUEST,
                                 .code = PROCEDURE_PROBE,
                                 .length = sizeof request};
    call_slot_set_checksum(&header, &request);
    call_slot_put(area->slots[REQUEST_SLOT], &header, &request);
    return (struct call_header *)area->slots[REQUEST_SLOT];
}

static void write_request(void)
{
    post(IBV_WR_RDMA_WRITE, area->slots[REQUEST_SLOT], 64, 0);
}

static void ring(uint32_t slot, uint32_t kind)
{
    struct call_doorbell *doorbell = &area->doorbells[doorbells_rung++ % DOORBELLS_IN_FLIGHT];
    *doorbell = (struct call_doorbell){SEQUENCE, slot, kind};
    post(IBV_WR_SEND, doorbell, sizeof *doorbell, 0);
}

static void call(enum doorbell_kind kind)
{
    prepare_request();
    write_request();
    ring(0, kind);
}

static bool holds_reply(size_t count)
{
    struct call_header header;
    return call_slot_examine(area->slots[REPLY_SLOT], count, CALL_REPLY, SEQUENCE, &header) ==
           CALL_WHOLE;
}

static void ring_for_no_slot(void)
{
    ring(CALLS_IN_FLIGHT, DOORBELL_LEAVE_REPLY);
}

static void ring_too_short(void)
{
    post(IBV_WR_SEND, area->doorbells, sizeof *area->doorbells - 1, 0);
}

static void ring_too_long(void)
{
    post(IBV_WR_SEND, area->slots, 512, 0);
}

static void ring_without_a_request(void)
{
    ring(0, DOORBELL_LEAVE_REPLY);
}

static void claim_a_huge_request(void)
{
    prepare_request()->length = UINT32_MAX;
    write_request();
    ring(0, DOORBELL_LEAVE_REPLY);
}

static void ask_for_no_call(void)
{
    ring(0, DOORBELL_SEND_AFTER_ALL);
}

static void post_no_receive(void)
{
    call(DOORBELL_SEND_REPLY);
}

static void write_past_the_area(void)
{
    post(IBV_WR_RDMA_WRITE, area->slots, 64, sizeof *area);
}

static void flood(void)
{
    server_fixture_freeze(&server);
    for (uint32_t i = 0; i < 4 * DOORBELLS_IN_FLIGHT; i++)
        ring(i % CALLS_IN_FLIGHT, DOORBELL_LEAVE_REPLY);
    server_fixture_thaw(&server);
}

static size_t times_logged(const char *text)
{
    char *log = server_fixture_log(&server);
    size_t count = 0;
    for (const char *at = log; (at = strstr(at, text)); at++)
        count++;
    free(log);
    return count;
}

/* Soft-iWARP overlooks what arrives while it is still accepting, until more follows. */
static void nudge(void)
{
    post(IBV_WR_RDMA_WRITE, area->slots[REQUEST_SLOT], 1, CALL_SLOT_BYTES);
}

static void await_expulsion(const char *offence)
{
    uint64_t start = clock_now(), nudged_at = start;
    for (; !rdma_connection_has_ended(&connection); clock_sleep(MILLISECOND)) {
        if (clock_now() - start > NEVER / 4)
            cr_assert_fail("it may %s: %s", offence, server_fixture_log(&server));
        if (clock_now() - nudged_at > 2 * SECOND) {
            nudge();
            nudged_at = clock_now();
        }
    }
    disconnect();
}

Test(rdma_offences, a_client_that_breaks_a_rule_loses_only_that_connection)
{
    static const struct {
        const char *name;
        void (*commit)(void);
        const char *logged; /* NULL: the device may notice first. */
    } offences[] = {
        {"ring for no slot", ring_for_no_slot, "bell was malformed"},
        {"ring too short", ring_too_short, "bell was malformed"},
        {"ring too long", ring_too_long, NULL},
        {"ring without a request", ring_without_a_request, "malformed request"},
        {"claim a huge request", claim_a_huge_request, "malformed request"},
        {"ask for no call", ask_for_no_call, "not owed"},
        {"post no receive", post_no_receive, NULL},
        {"write past the area", write_past_the_area, NULL},
        {"flood", flood, NULL},
    };
    begin_session();
    struct rpc_client *bystander = open_client(REPLY_ADAPTIVE);
    for (size_t i = 0; i < COUNT_OF(offences); i++) {
        size_t before = offences[i].logged ? times_logged(offences[i].logged) : 0;
        connect_by_hand();
        offences[i].commit();
        await_expulsion(offences[i].name);
        if (offences[i].logged)
            cr_assert_eq(times_logged(offences[i].logged), before + 1, "%s", offences[i].name);
        probe_once(bystander, 8);
    }
    bystander->operations->close(bystander);
    end_session();
}

/* On Soft-RoCE and a busy machine, about one round in ten ends that way. */
Test(rdma_offences, a_client_notices_an_expulsion_that_overtakes_the_handshake)
{
    begin_session();
    for (int i = 0; i < 100; i++) {
        connect_by_hand();
        write_past_the_area();
        await_expulsion("write past the area");
    }
    end_session();
}

/* If the worker wins the race, the second doorbell finds a reply where a request should be. */
Test(rdma_offences, a_second_doorbell_does_not_start_a_second_task)
{
    bool was_busy = false;
    for (uint64_t start = clock_now(); !was_busy;) {
        cr_assert_lt(clock_now() - start, NEVER);
        begin_session();
        connect_by_hand();
        server_fixture_freeze(&server);
        call(DOORBELL_LEAVE_REPLY);
        ring(0, DOORBELL_LEAVE_REPLY);
        server_fixture_thaw(&server);
        await_expulsion("ring for a busy slot");
        was_busy = times_logged("busy slot") > 0;
        end_session();
    }
}

Test(rdma_offences, an_area_begins_blank_and_a_finished_reply_is_sent_once)
{
    begin_session();
    connect_by_hand();
    static const uint8_t blank[sizeof area->slots];
    memset(area->slots, 1, sizeof area->slots);
    post(IBV_WR_RDMA_READ, area->slots, sizeof area->slots, 0);
    cr_assert_eq(await_completion().status, IBV_WC_SUCCESS);
    cr_assert_eq(memcmp(area->slots, blank, sizeof blank), 0);

    call(DOORBELL_LEAVE_REPLY);
    do {
        post(IBV_WR_RDMA_READ, area->slots[REPLY_SLOT], 64, 0);
        cr_assert_eq(await_completion().status, IBV_WC_SUCCESS);
    } while (!holds_reply(64));

    memset(area->slots[REPLY_SLOT], 0, CALL_SLOT_BYTES);
    struct ibv_sge piece = {(uintptr_t)area->slots[REPLY_SLOT], CALL_SLOT_BYTES,
                            connection.region->lkey};
    struct ibv_recv_wr receive = {.sg_list = &piece, .num_sge = 1};
    struct ibv_recv_wr *refused;
    cr_assert_eq(ibv_post_recv(connection.id->qp, &receive, &refused), 0);
    ring(0, DOORBELL_SEND_AFTER_ALL);
    struct ibv_wc arrival = await_completion();
    cr_assert_eq(arrival.status, IBV_WC_SUCCESS);
    cr_assert(holds_reply(arrival.byte_len));

    ring(0, DOORBELL_SEND_AFTER_ALL);
    await_expulsion("ask twice");
    cr_assert_eq(times_logged("not owed"), 1);
    end_session();
}
