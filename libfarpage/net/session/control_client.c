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

void control_client_break(struct control_client *control_client, int code)
{
    if (!control_client->failure)
        control_client->failure = code;
}

static int exchange(struct control_client *control_client, struct wire_call request,
                    struct wire_answer *answer, struct deadline *deadline)
{
    int status = tunnel_send(&control_client->tunnel, &request, sizeof request, deadline);
    if (status == 0)
        status = tunnel_receive(&control_client->tunnel, answer, sizeof *answer, deadline);
    if (status == 0)
        control_client->server_usage = answer->server_usage;
    return status;
}

/* Without memory for the note, the slab stays lent until the session ends. */
static void owe(struct control_client *control_client, uint32_t slab)
{
    uint32_t *owed =
        reallocarray(control_client->owed, control_client->owed_count + 1, sizeof *owed);
    if (owed) {
        owed[control_client->owed_count++] = slab;
        control_client->owed = owed;
    }
}

int control_client_call(struct control_client *control_client, struct wire_call request,
                        struct wire_answer *answer, struct deadline *deadline, struct error *error)
{
    int status = control_client->failure ? control_client->failure
                                         : exchange(control_client, request, answer, deadline);
    if (status == 0) {
        control_client->loans += request.operation == WIRE_BORROW && answer->status == WIRE_OK;
        return 0;
    }
    control_client->failure = status;
    if (request.operation == WIRE_RETURN)
        owe(control_client, request.argument);
    return peer_failed(control_client->peer, status, deadline, error);
}

/* A return can be repeated safely, because nothing is borrowed while any is owed. */
static int pay_debts(struct control_client *control_client, struct deadline *deadline)
{
    for (; control_client->owed_count > 0; control_client->owed_count--) {
        struct wire_call request = {WIRE_RETURN,
                                    control_client->owed[control_client->owed_count - 1]};
        struct wire_answer answer;
        int status = exchange(control_client, request, &answer, deadline);
        if (status < 0)
            return status;
    }
    return 0;
}

static int take_up_session(struct control_client *control_client, struct deadline *deadline,
                           struct error *error)
{
    struct wire_answer answer = {0};
    int status =
        exchange(control_client, (struct wire_call){WIRE_RESUME, ++control_client->attempts},
                 &answer, deadline);
    if (status < 0)
        return peer_failed(control_client->peer, status, deadline, error);
    if (answer.status == WIRE_NO_SESSION)
        return error_set(error, -ESTALE,
                         "server %s no longer has this job's pages: it was restarted, or the job "
                         "was away for longer than it could keep them; check the server's log",
                         control_client->peer->name);
    if (answer.status != WIRE_OK)
        return error_set(error, -EPROTO,
                         "server %s refused to resume the session (%s); check the server's log",
                         control_client->peer->name, wire_status_text(answer.status));

    tunnel_close(&control_client->former);
    if (answer.loans != control_client->loans)
        owe(control_client, answer.slab);
    control_client->loans = answer.loans;
    status = pay_debts(control_client, deadline);
    return status < 0 ? peer_failed(control_client->peer, status, deadline, error) : 0;
}

int control_client_resume(struct control_client *control_client, struct deadline *deadline,
                          struct error *error)
{
    struct tunnel tunnel;
    int status = peer_offer_resumption(control_client->peer, &tunnel, deadline, error);
    /* Attempts go on in silence, but waiting does not mend this. */
    if (status == -EKEYREJECTED && !control_client->has_warned_of_key) {
        log_line(LOG_WARN, "cannot reconnect: %s", error->text);
        control_client->has_warned_of_key = true;
    }
    if (status < 0) {
        control_client_break(control_client, status);
        return status;
    }
    control_client->has_warned_of_key = false;
    /* Until it answers, the server may be on either. Closing that one would look like a kill. */
    tunnel_close(&control_client->former);
    control_client->former = control_client->tunnel;
    control_client->tunnel = tunnel;
    control_client->failure = take_up_session(control_client, deadline, error);
    return control_client->failure;
}

static void say_goodbye(struct control_client *control_client, uint64_t timeout)
{
    const struct wire_call goodbye = {.operation = WIRE_GOODBYE};
    struct wire_answer answer;
    struct error ignored;
    /* Sent even behind a call that failed: a frozen server finds it when it thaws. */
    struct deadline deadline = deadline_after(control_client->failure ? 0 : timeout);
    int status = exchange(control_client, goodbye, &answer, &deadline);
    bool connection_holds = !control_client->failure && (status == 0 || status == -ETIMEDOUT);
    if (connection_holds || control_client->failure == -ESTALE || timeout == 0)
        return;

    deadline = deadline_after(min_u64(timeout, QUICK_RESUME_TIME));
    if (control_client_resume(control_client, &deadline, &ignored) == 0)
        exchange(control_client, goodbye, &answer, &deadline);
}

void control_client_leave(struct control_client *control_client, uint64_t timeout)
{
    say_goodbye(control_client, timeout);
    tunnel_close(&control_client->former);
    tunnel_close(&control_client->tunnel);
    free(control_client->owed);
}
