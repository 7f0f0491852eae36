#include "net/session/control_client.h"

#include "base/log.h"
#include "base/units.h"

#include <errno.h>
#include <stdlib.h>

#define QUICK_RESUME_TIME (250 * MILLISECOND)

struct control_client control_client_on(const struct peer *peer, struct tunnel tunnel)
{
    return (struct control_client){.peer = peer, .tunnel = tunnel, .former = {.socket = -1}};
}

void control_client_break(struct control_client *client, int code)
{
    if (!client->failure)
        client->failure = code;
}

static int exchange(struct control_client *client, struct wire_call request,
                    struct wire_answer *answer, struct deadline *deadline)
{
    int status = tunnel_send(&client->tunnel, &request, sizeof request, deadline);
    if (status == 0)
        status = tunnel_receive(&client->tunnel, answer, sizeof *answer, deadline);
    if (status == 0)
        client->server_usage = answer->server_usage;
    return status;
}

/* Without memory for the note, the slab stays lent until the session ends. */
static void owe(struct control_client *client, uint32_t slab)
{
    uint32_t *owed = reallocarray(client->owed, client->owed_count + 1, sizeof *owed);
    if (owed) {
        owed[client->owed_count++] = slab;
        client->owed = owed;
    }
}

int control_client_call(struct control_client *client, struct wire_call request,
                        struct wire_answer *answer, struct deadline *deadline, struct error *error)
{
    int status = client->failure ? client->failure : exchange(client, request, answer, deadline);
    if (status == 0) {
        client->loans += request.operation == WIRE_BORROW && answer->status == WIRE_OK;
        return 0;
    }
    client->failure = status;
    if (request.operation == WIRE_RETURN)
        owe(client, request.argument);
    return peer_failed(client->peer, status, deadline, error);
}

/* A return can be repeated safely, because nothing is borrowed while any is owed. */
static int pay_debts(struct control_client *client, struct deadline *deadline)
{
    for (; client->owed_count > 0; client->owed_count--) {
        struct wire_call request = {WIRE_RETURN, client->owed[client->owed_count - 1]};
        struct wire_answer answer;
        int status = exchange(client, request, &answer, deadline);
        if (status < 0)
            return status;
    }
    return 0;
}

static int take_up_session(struct control_client *client, struct deadline *deadline,
                           struct error *error)
{
    struct wire_answer answer = {0};
    int status =
        exchange(client, (struct wire_call){WIRE_RESUME, ++client->attempts}, &answer, deadline);
    if (status < 0)
        return peer_failed(client->peer, status, deadline, error);
    if (answer.status == WIRE_NO_SESSION)
        return error_set(error, -ESTALE,
                         "server %s no longer has this job's pages: it was restarted, or the job "
                         "was away for longer than it could keep them; check the server's log",
                         client->peer->name);
    if (answer.status != WIRE_OK)
        return error_set(error, -EPROTO,
                         "server %s refused to resume the session (%s); check the server's log",
                         client->peer->name, wire_status_text(answer.status));

    tunnel_close(&client->former);
    if (answer.loans != client->loans)
        owe(client, answer.slab);
    client->loans = answer.loans;
    status = pay_debts(client, deadline);
    return status < 0 ? peer_failed(client->peer, status, deadline, error) : 0;
}

int control_client_resume(struct control_client *client, struct deadline *deadline,
                          struct error *error)
{
    struct tunnel tunnel;
    int status = peer_offer_resumption(client->peer, &tunnel, deadline, error);
    /* Attempts go on in silence, but waiting does not mend this. */
    if (status == -EKEYREJECTED && !client->has_warned_of_key) {
        log_line(LOG_WARN, "cannot reconnect: %s", error->text);
        client->has_warned_of_key = true;
    }
    if (status < 0) {
        control_client_break(client, status);
        return status;
    }
    client->has_warned_of_key = false;
    /* Until it answers, the server may be on either. Closing that one would look like a kill. */
    tunnel_close(&client->former);
    client->former = client->tunnel;
    client->tunnel = tunnel;
    client->failure = take_up_session(client, deadline, error);
    return client->failure;
}

static void say_goodbye(struct control_client *client, uint64_t timeout)
{
    const struct wire_call goodbye = {.operation = WIRE_GOODBYE};
    struct wire_answer answer;
    struct error ignored;
    /* Sent even behind a call that failed: a frozen server finds it when it thaws. */
    struct deadline deadline = deadline_after(client->failure ? 0 : timeout);
    int status = exchange(client, goodbye, &answer, &deadline);
    bool connection_holds = !client->failure && (status == 0 || status == -ETIMEDOUT);
    if (connection_holds || client->failure == -ESTALE || timeout == 0)
        return;

    deadline = deadline_after(min_u64(timeout, QUICK_RESUME_TIME));
    if (control_client_resume(client, &deadline, &ignored) == 0)
        exchange(client, goodbye, &answer, &deadline);
}

void control_client_leave(struct control_client *client, uint64_t timeout)
{
    say_goodbye(client, timeout);
    tunnel_close(&client->former);
    tunnel_close(&client->tunnel);
    free(client->owed);
}
