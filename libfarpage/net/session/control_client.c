#include "net/session/control_client.h"

#include "base/log.h"
#include "base/units.h"

#include <errno.h>
#include <stdlib.h>

#define QUICK_RESUME_TIME (250 * MILLISECOND)

struct caller caller_on(const struct peer *peer, struct tunnel tunnel)
{
    return (struct caller){.peer = peer, .tunnel = tunnel, .former = {.socket = -1}};
}

void caller_break(struct caller *caller, int code)
{
    if (!caller->failure)
        caller->failure = code;
}

static int exchange(struct caller *caller, struct wire_call request, struct wire_answer *answer,
                    struct deadline *deadline)
{
    int status = tunnel_send(&caller->tunnel, &request, sizeof request, deadline);
    if (status == 0)
        status = tunnel_receive(&caller->tunnel, answer, sizeof *answer, deadline);
    if (status == 0)
        caller->news = answer->news;
    return status;
}

/* Without memory for the note, the slab stays lent until the session ends. */
static void owe(struct caller *caller, uint32_t slab)
{
    uint32_t *owed = reallocarray(caller->owed, caller->owed_count + 1, sizeof *owed);
    if (owed) {
        owed[caller->owed_count++] = slab;
        caller->owed = owed;
    }
}

int caller_call(struct caller *caller, struct wire_call request, struct wire_answer *answer,
                struct deadline *deadline, struct error *error)
{
    int status = caller->failure ? caller->failure : exchange(caller, request, answer, deadline);
    if (status == 0) {
        caller->loans += request.operation == WIRE_BORROW && answer->status == WIRE_OK;
        return 0;
    }
    caller->failure = status;
    if (request.operation == WIRE_RETURN)
        owe(caller, request.argument);
    return peer_failed(caller->peer, status, deadline, error);
}

/* A return can be repeated safely, because nothing is borrowed while any is owed. */
static int pay_debts(struct caller *caller, struct deadline *deadline)
{
    for (; caller->owed_count > 0; caller->owed_count--) {
        struct wire_call request = {WIRE_RETURN, caller->owed[caller->owed_count - 1]};
        struct wire_answer answer;
        int status = exchange(caller, request, &answer, deadline);
        if (status < 0)
            return status;
    }
    return 0;
}

static int take_up_session(struct caller *caller, struct deadline *deadline, struct error *error)
{
    struct wire_answer answer = {0};
    int status =
        exchange(caller, (struct wire_call){WIRE_RESUME, ++caller->attempts}, &answer, deadline);
    if (status < 0)
        return peer_failed(caller->peer, status, deadline, error);
    if (answer.status == WIRE_NO_SESSION)
        return error_set(error, -ESTALE,
                         "server %s no longer has this job's pages: it was restarted, or the job "
                         "was away for longer than it could keep them; check the server's log",
                         caller->peer->name);
    if (answer.status != WIRE_OK)
        return error_set(error, -EPROTO,
                         "server %s refused to resume the session (%s); check the server's log",
                         caller->peer->name, wire_status_text(answer.status));

    tunnel_close(&caller->former);
    if (answer.loans != caller->loans)
        owe(caller, answer.slab);
    caller->loans = answer.loans;
    status = pay_debts(caller, deadline);
    return status < 0 ? peer_failed(caller->peer, status, deadline, error) : 0;
}

int caller_resume(struct caller *caller, struct deadline *deadline, struct error *error)
{
    struct tunnel tunnel;
    int status = peer_offer_resumption(caller->peer, &tunnel, deadline, error);
    /* Attempts go on in silence, but waiting does not mend this. */
    if (status == -EKEYREJECTED && !caller->has_warned_of_key) {
        log_line(LOG_WARN, "cannot reconnect: %s", error->text);
        caller->has_warned_of_key = true;
    }
    if (status < 0) {
        caller_break(caller, status);
        return status;
    }
    caller->has_warned_of_key = false;
    /* Until it answers, the server may be on either. Closing that one would look like a kill. */
    tunnel_close(&caller->former);
    caller->former = caller->tunnel;
    caller->tunnel = tunnel;
    caller->failure = take_up_session(caller, deadline, error);
    return caller->failure;
}

static void say_goodbye(struct caller *caller, uint64_t timeout)
{
    const struct wire_call goodbye = {.operation = WIRE_GOODBYE};
    struct wire_answer answer;
    struct error ignored;
    /* Sent even behind a call that failed: a frozen server finds it when it thaws. */
    struct deadline deadline = deadline_after(caller->failure ? 0 : timeout);
    int status = exchange(caller, goodbye, &answer, &deadline);
    bool connection_holds = !caller->failure && (status == 0 || status == -ETIMEDOUT);
    if (connection_holds || caller->failure == -ESTALE || timeout == 0)
        return;

    deadline = deadline_after(min_u64(timeout, QUICK_RESUME_TIME));
    if (caller_resume(caller, &deadline, &ignored) == 0)
        exchange(caller, goodbye, &answer, &deadline);
}

void caller_leave(struct caller *caller, uint64_t timeout)
{
    say_goodbye(caller, timeout);
    tunnel_close(&caller->former);
    tunnel_close(&caller->tunnel);
    free(caller->owed);
}
