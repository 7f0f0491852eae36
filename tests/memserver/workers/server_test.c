/* Calls to a real server. */
#include "base/units.h"
#include "net/session/link.h"
#include "net/wire/socket_io.h"
#include "probe.h"
#include "seeded.h"
#include "server_fixture.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define TIMEOUT (60 * SECOND)

static struct server_fixture server;
static struct link *session;
static struct rpc_client *client;
static struct probe probes[CALLS_IN_FLIGHT];
static struct rpc_call *done;
static struct error error;

static void begin(void)
{
    server_fixture_start(&server, "16M");
    server.address.transport = TRANSPORT_TCP;
    cr_assert_eq(link_open(&server.address, NULL, TIMEOUT, &session, &error), 0, "%s", error.text);
    cr_assert_eq(rpc_open_tcp(link_peer(session), &client, &error), 0, "%s", error.text);
}

static void end(void)
{
    client->operations->close(client);
    if (session)
        link_close(session);
    server_fixture_stop(&server);
}

TestSuite(server, .init = begin, .fini = end, .timeout = 120);

static int join(void)
{
    int socket = peer_join_session(link_peer(session), WIRE_CALLS, &error);
    cr_assert_geq(socket, 0, "%s", error.text);
    return socket;
}

static void expect_service(void)
{
    probe_start(&probes[0], client, (struct probe_request){0, 100, 1}, 12);
    probes_finish(client, 1);
}

static uint32_t draw_length(struct seeded *seeded, uint32_t least)
{
    const uint64_t lengths[] = {least, MAX_CALL_BYTES, least + seeded_below(seeded, 100),
                                least + seeded_below(seeded, MAX_CALL_BYTES - least)};
    return (uint32_t)SEEDED_PICK(seeded, lengths);
}

static void start_random(struct probe *probe, struct seeded *seeded)
{
    struct probe_request request = {.reply_bytes = draw_length(seeded, 0)};
    request.work_microseconds = (uint32_t)seeded_below(seeded, 50);
    request.seed = (uint32_t)seeded_below(seeded, 256);
    probe_start(probe, client, request, draw_length(seeded, sizeof request));
}

Test(server, answers_a_full_window_of_calls_of_any_length)
{
    struct seeded seeded = {{4, 5, 6}};
    for (size_t i = 0; i < CALLS_IN_FLIGHT; i++)
        start_random(&probes[i], &seeded);
    for (int finished = 0; finished < PROPERTY_ROUNDS / 2;) {
        cr_assert_gt(await_reap(client, &done, &error), 0, "%s", error.text);
        for (; done; finished++) {
            struct probe *probe = done->owner;
            done = done->next;
            probe_check(probe);
            start_random(probe, &seeded);
        }
    }
    probes_finish(client, CALLS_IN_FLIGHT);
}

/* The scheduler decides each round, but calls served in order would fail every one. */
Test(server, lets_a_quick_call_overtake_a_slow_one_on_its_connection)
{
    bool overtook = false;
    for (int round = 0; round < PROPERTY_ROUNDS && !overtook; round++) {
        probe_start(&probes[0], client, (struct probe_request){MAX_PROBE_MICROSECONDS, 1, 0}, 12);
        probe_start(&probes[1], client, (struct probe_request){0, 1, 0}, 12);
        int count = await_reap(client, &done, &error);
        cr_assert_gt(count, 0, "%s", error.text);
        overtook = done == &probes[1].call;
        probes_finish(client, 2 - count);
    }
    cr_assert(overtook);
}

Test(server, fails_only_the_call_that_it_cannot_serve)
{
    struct rpc_call calls[] = {{.procedure = PROCEDURE_PROBE}, {.procedure = 0}};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        client->operations->start(client, &calls[i]);
        cr_assert_eq(await_reap(client, &done, &error), 1);
        cr_assert(done->status == WIRE_BAD_REQUEST && done->reply_bytes == 0);
    }
    expect_service();
}

Test(server, refuses_a_frame_past_its_limits_and_closes)
{
    const struct call_frame frames[] = {{0, PROCEDURE_PROBE, MAX_CALL_BYTES + 1},
                                        {0, PROCEDURE_PROBE, UINT32_MAX},
                                        {CALLS_IN_FLIGHT, PROCEDURE_PROBE, 0}};
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        int socket = join();
        cr_assert_eq(socket_send(socket, &frames[i], sizeof frames[i], NULL), 0);
        expect_refusal(socket);
        cr_assert_eq(socket_receive(socket, &(char){0}, 1, NULL), -ECONNRESET);
        close(socket);
    }
    server_fixture_await_log(&server, "it is too long");
    server_fixture_await_log(&server, "too many are in flight");
    expect_service();
}

Test(server, serves_others_beside_half_a_frame)
{
    int socket = join();
    struct call_frame frame = {0, PROCEDURE_PROBE, MAX_CALL_BYTES};
    cr_assert_eq(socket_send(socket, &frame, sizeof frame, NULL), 0);
    expect_service();
    close(socket);
}

Test(server, ends_a_session_that_has_calls_in_flight)
{
    struct slab slab;
    cr_assert_eq(link_borrow_slab(session, &slab, &error), 0);
    int deaf = join();
    for (uint32_t slot = 0; slot < CALLS_IN_FLIGHT; slot++)
        probe_send(deaf, slot, (struct probe_request){MAX_PROBE_MICROSECONDS, MAX_CALL_BYTES, 0});
    link_close(session);
    session = NULL;
    server_fixture_await_lent(&server, 0);
    cr_assert_eq(await_reap(client, &done, &error), -ECONNRESET);
    cr_assert_not_null(strstr(error.text, "lost the connection"));
    close(deaf);
}
