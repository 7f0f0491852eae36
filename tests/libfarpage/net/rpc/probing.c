#include "probing.h"

#include <poll.h>

struct server_fixture server;
struct link *session;

void need_device(void)
{
    if (!server_fixture_rdma_host())
        cr_skip_test("TEST_RDMA_ADDRESS does not name the address of an RDMA device");
}

void begin_session(void)
{
    struct error error;
    need_device();
    server_fixture_start(&server, "4M");
    cr_assert_eq(link_open(&server.address, NULL, NEVER, &session, &error), 0, "%s", error.text);
}

void end_session(void)
{
    if (session)
        link_close(session);
    server_fixture_stop(&server);
}

struct rpc_client *open_client(enum reply_path path)
{
    struct rpc_client *client;
    struct error error;
    cr_assert_eq(rpc_open_rdma(link_peer(session), path, &client, &error), 0, "%s", error.text);
    return client;
}

void probe_start(struct rpc_client *client, struct probe *probe, struct probe_request request,
                 uint32_t request_bytes)
{
    uint8_t padded[MAX_CALL_BYTES] = {0};
    memcpy(padded, &request, sizeof request);
    probe->request = request;
    probe->call = (struct rpc_call){
        .procedure = PROCEDURE_PROBE,
        .request = padded,
        .request_bytes = (uint32_t)max_u64(request_bytes, sizeof request),
        .reply = probe->reply,
        .reply_capacity = sizeof probe->reply,
        .expects_long_reply = probe->call.expects_long_reply,
        .owner = probe,
    };
    client->operations->start(client, &probe->call);
    probe->call.request = NULL;
}

static bool sleep_on(struct rpc_client *client, int wait_ms)
{
    struct pollfd watched = {.fd = client->descriptor, .events = POLLIN};
    return !client->operations->prepare_wait(client) || poll(&watched, 1, wait_ms) != 0;
}

int await_calls(struct rpc_client *client, struct rpc_call **done, struct error *error)
{
    int count;
    while ((count = client->operations->reap(client, done, error)) == 0) {
        if (!sleep_on(client, NEVER / MILLISECOND))
            cr_assert_fail("nothing woke the client: %s", server_fixture_log(&server));
    }
    return count;
}

static bool is_answered_rightly(const struct probe *probe)
{
    for (uint32_t i = 0; i < probe->request.reply_bytes; i++) {
        if (probe->reply[i] != (uint8_t)(probe->request.seed + i))
            return false;
    }
    return probe->call.status == WIRE_OK && probe->call.reply_bytes == probe->request.reply_bytes;
}

int probe_await(struct rpc_client *client, struct rpc_call **done)
{
    struct error error;
    int count = await_calls(client, done, &error);
    if (count < 0)
        cr_assert_fail("%s: %s", error.text, server_fixture_log(&server));
    int chained = 0;
    for (const struct rpc_call *call = *done; call; call = call->next, chained++)
        cr_assert(is_answered_rightly(call->owner));
    cr_assert_eq(chained, count);
    return count;
}

void probe_once(struct rpc_client *client, uint32_t reply_bytes)
{
    static uint32_t seed;
    struct probe probe = {0};
    struct rpc_call *done;
    probe_start(client, &probe, (struct probe_request){0, reply_bytes, ++seed}, 0);
    cr_assert_eq(probe_await(client, &done), 1);
}

bool probe_idle(struct rpc_client *client, int wait_ms)
{
    struct rpc_call *done;
    struct error error = {""};
    cr_assert_eq(client->operations->reap(client, &done, &error), 0, "%s", error.text);
    return sleep_on(client, wait_ms);
}
