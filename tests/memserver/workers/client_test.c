/* The client, with the test in the server's place. */
#include "base/units.h"
#include "net/wire/socket_io.h"
#include "probe.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

static struct rpc_client *client;
static int server;
static struct probe probes[CALLS_IN_FLIGHT];
static struct rpc_call *done;
static struct error error;

static void connect_pair(void)
{
    int ends[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    cr_assert_eq(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)), 0);
    cr_assert_eq(rpc_adopt_tcp(&(struct peer){.name = "node7"}, ends[0], &client, &error), 0);
    server = ends[1];
}

static void disconnect(void)
{
    client->operations->close(client);
    close(server);
}

TestSuite(client, .init = connect_pair, .fini = disconnect, .timeout = 120);

static int reap(void)
{
    return client->operations->reap(client, &done, &error);
}

static void send_frame(struct reply_frame frame)
{
    cr_assert_eq(socket_send(server, &frame, sizeof frame, NULL), 0);
}

static void expect_failure(int code, const char *text)
{
    for (int i = 0; i < 2; i++) {
        error.text[0] = '\0';
        cr_assert_eq(await_reap(client, &done, &error), code);
        cr_assert_not_null(strstr(error.text, text), "%s", error.text);
    }
}

Test(client, takes_replies_in_any_order_and_a_byte_at_a_time)
{
    probe_start(&probes[0], client, (struct probe_request){0}, sizeof(struct probe_request));
    probe_start(&probes[1], client, (struct probe_request){0, 4, 7}, sizeof(struct probe_request));
    struct {
        struct reply_frame frame;
        uint8_t body[4];
    } reply = {{1, WIRE_OK, 4}, {7, 8, 9, 10}};
    for (size_t i = 0; i < sizeof reply; i++) {
        cr_assert_eq(reap(), 0);
        cr_assert_eq(socket_send(server, (uint8_t *)&reply + i, 1, NULL), 0);
    }
    cr_assert(reap() == 1 && done == &probes[1].call && !done->next);
    probe_check(&probes[1]);
    send_frame((struct reply_frame){0, WIRE_NO_SLAB, 0});
    cr_assert(reap() == 1 && done == &probes[0].call && done->status == WIRE_NO_SLAB);
}

Test(client, fails_for_good_on_a_reply_that_fits_no_call)
{
    const struct reply_frame misfits[] = {
        {1, WIRE_OK, 0}, {CALLS_IN_FLIGHT, WIRE_OK, 0}, {0, WIRE_OK, 9}, {0, WIRE_OK, UINT32_MAX}};
    for (size_t i = 0; i < COUNT_OF(misfits); i++) {
        probe_start(&probes[0], client, (struct probe_request){.reply_bytes = 8}, 12);
        send_frame(misfits[i]);
        expect_failure(-EPROTO, "server node7 sent a reply that fits no call");
        disconnect();
        connect_pair();
    }
}

Test(client, refuses_a_reply_to_a_call_that_has_not_left)
{
    probe_start(&probes[0], client, (struct probe_request){0}, MAX_CALL_BYTES);
    send_frame((struct reply_frame){0, WIRE_OK, 0});
    expect_failure(-EPROTO, "fits no call");
}

Test(client, hands_over_the_replies_before_a_refusal)
{
    probe_start(&probes[0], client, (struct probe_request){0}, sizeof(struct probe_request));
    send_frame((struct reply_frame){0, WIRE_OK, 0});
    send_frame((struct reply_frame){FRAME_REFUSAL, WIRE_BAD_REQUEST, 0});
    probes_finish(client, 1);
    expect_failure(-EPROTO, "refused a call (a malformed request)");
}

Test(client, reports_a_close_in_the_middle_of_a_reply)
{
    probe_start(&probes[0], client, (struct probe_request){.reply_bytes = 8}, 12);
    send_frame((struct reply_frame){0, WIRE_OK, 8});
    shutdown(server, SHUT_WR);
    expect_failure(-ECONNRESET, "lost the connection to server node7");
}
