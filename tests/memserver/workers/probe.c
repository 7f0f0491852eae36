#include "probe.h"

#include "base/units.h"
#include "net/wire/socket_io.h"

#include <criterion/criterion.h>
#include <poll.h>

#define GIVE_UP_AFTER (60 * SECOND)

void probe_start(struct probe *probe, struct rpc_client *client, struct probe_request request,
                 uint32_t request_bytes)
{
    probe->request = request;
    probe->call = (struct rpc_call){
        .procedure = PROCEDURE_PROBE,
        .request = (uint8_t *)probe + offsetof(struct probe, request),
        .request_bytes = request_bytes,
        .reply = probe->reply,
        .reply_capacity = request.reply_bytes,
        .owner = probe,
    };
    client->operations->start(client, &probe->call);
}

void probe_check(const struct probe *probe)
{
    cr_assert_eq(probe->call.status, WIRE_OK);
    cr_assert_eq(probe->call.reply_bytes, probe->request.reply_bytes);
    uint32_t right = 0;
    while (right < probe->call.reply_bytes &&
           probe->reply[right] == (uint8_t)(probe->request.seed + right))
        right++;
    cr_assert_eq(right, probe->call.reply_bytes);
}

int await_reap(struct rpc_client *client, struct rpc_call **done, struct error *error)
{
    struct deadline deadline = deadline_after(GIVE_UP_AFTER);
    int count = 0;
    while (count == 0) {
        if (client->operations->prepare_wait(client) &&
            deadline_poll(&deadline, client->descriptor, POLLIN) < 0)
            cr_assert_fail("no reply came");
        count = client->operations->reap(client, done, error);
    }
    return count;
}

void probes_finish(struct rpc_client *client, int count)
{
    while (count > 0) {
        struct rpc_call *done;
        struct error error;
        cr_assert_gt(await_reap(client, &done, &error), 0, "%s", error.text);
        for (; done; done = done->next, count--)
            probe_check(done->owner);
    }
    cr_assert_eq(count, 0);
}

void probe_send(int socket, uint32_t slot, struct probe_request request)
{
    struct {
        struct call_frame frame;
        struct probe_request request;
    } call = {{slot, PROCEDURE_PROBE, sizeof request}, request};
    cr_assert_eq(socket_send(socket, &call, sizeof call, NULL), 0);
}

void expect_refusal(int socket)
{
    struct reply_frame frame;
    cr_assert_eq(socket_receive(socket, &frame, sizeof frame, NULL), 0);
    cr_assert(frame.slot == FRAME_REFUSAL && frame.status == WIRE_BAD_REQUEST && frame.length == 0);
}
