#include "session/control.h"

#include "base/log.h"
#include "diagnostics/counters.h"
#include "diagnostics/log_limit.h"

#include <errno.h>
#include <sys/socket.h>

static bool lacks_room(enum wire_status status)
{
    return status == WIRE_FULL || status == WIRE_NO_MEMORY || status == WIRE_CANNOT_REGISTER;
}

/* On the job's own thread: on a busy machine the few workers could not fill slabs for all. */
static enum wire_status lend(struct job_table *table, struct session *session, bool for_rdma,
                             struct wire_answer *answer)
{
    enum wire_status status = session_lend(session, for_rdma, answer);
    /* One more try follows the last search, since another thread may have made the room. */
    for (bool may_find_more = true; lacks_room(status) && may_find_more;) {
        may_find_more = job_table_make_room(table);
        status = session_lend(session, for_rdma, answer);
    }
    if (status != WIRE_OK)
        counters.refused_borrows++;
    return status;
}

static enum wire_status perform(struct job_table *table, struct tenant *tenant,
                                struct wire_call call, struct wire_answer *answer)
{
    job_table_note_call(table, tenant);
    if (call.operation == WIRE_BORROW && (call.argument & ~(uint32_t)WIRE_BORROW_FOR_RDMA) == 0)
        return lend(table, tenant_session(tenant), call.argument & WIRE_BORROW_FOR_RDMA, answer);
    if (call.operation == WIRE_RETURN)
        return session_take_back(tenant_session(tenant), call.argument);
    if (call.operation != WIRE_POLL || call.argument > WIRE_NO_ROOM)
        return WIRE_BAD_REQUEST;
    job_table_note_drainability(table, tenant, call.argument);
    return WIRE_OK;
}

static int send_answer(struct job_table *table, struct tunnel *tunnel, struct wire_answer answer)
{
    answer.server_usage = job_table_usage(table);
    return tunnel_send(tunnel, &answer, sizeof answer, NULL);
}

static void log_refusal(const struct tenant *tenant, enum wire_status status)
{
    static struct log_limit refusals;
    const char *name = session_name(tenant_session(tenant));
    /* A resumed job repeats a return that it had no answer to. */
    if (status == WIRE_NO_SLAB)
        log_line(LOG_INFO, "refused a call of job %s: %s", name, wire_status_text(status));
    else
        log_limit_warn(&refusals, "refused a call of job %s: %s", name, wire_status_text(status));
}

/* Returns 0 after a goodbye, -EPROTO after a malformed call, or the connection's failure. */
static int answer_calls(struct job_table *table, struct tenant *tenant, struct wire_call call,
                        struct tunnel *tunnel)
{
    enum wire_status last_refusal = WIRE_OK;
    while (call.operation != WIRE_GOODBYE) {
        struct wire_answer answer = {0};
        enum wire_status verdict = answer.status = perform(table, tenant, call, &answer);
        /* A job keeps asking a full server, which must not fill the log as well. */
        if (verdict != WIRE_OK && verdict != last_refusal) {
            log_refusal(tenant, verdict);
            last_refusal = verdict;
        }
        int status = send_answer(table, tunnel, answer);
        if (verdict == WIRE_BAD_REQUEST)
            return -EPROTO;
        /* A goodbye may wait behind an answer that can no longer be sent. */
        int received = tunnel_receive(tunnel, &call, sizeof call, NULL);
        if (received < 0)
            return status < 0 ? status : received;
    }
    return 0;
}

static void part(struct job_table *table, struct tenant *tenant, struct tunnel *tunnel, int cause)
{
    if (cause == 0 || cause == -EPROTO) {
        log_line(LOG_INFO, "job %s has left", session_name(tenant_session(tenant)));
        job_table_dismiss(table, tenant);
        if (cause == 0)
            send_answer(table, tunnel, (struct wire_answer){0});
        return;
    }
    shutdown(tunnel->socket, SHUT_RDWR);
    bool hung_up = cause == -ECONNRESET || cause == -EPIPE;
    job_table_await_return(table, tenant, hung_up ? WIRE_HUNG_UP : WIRE_VANISHED);
}

void control_serve(struct server *server, struct tenant *tenant, struct wire_call call,
                   struct tunnel *tunnel)
{
    part(&server->job_table, tenant, tunnel,
         answer_calls(&server->job_table, tenant, call, tunnel));
}

void control_resume(struct server *server, const struct wire_hello *hello, struct wire_call call,
                    struct tunnel *tunnel)
{
    struct job_table *table = &server->job_table;
    struct tenant *tenant = NULL;
    struct wire_answer answer = {.status = WIRE_BAD_REQUEST};
    if (call.operation == WIRE_RESUME)
        answer.status = job_table_resume(table, hello, call.argument, tunnel->socket, &tenant);
    if (answer.status != WIRE_OK) {
        log_line(LOG_INFO, "refused to resume a session: %s", wire_status_text(answer.status));
        send_answer(table, tunnel, answer);
        return;
    }

    struct session *session = tenant_session(tenant);
    session_cut_members(session);
    session_recount(session, &answer);
    log_line(LOG_INFO, "job %s has resumed", session_name(session));
    int status = send_answer(table, tunnel, answer);
    if (status == 0)
        status = tunnel_receive(tunnel, &call, sizeof call, NULL);
    if (status < 0)
        part(table, tenant, tunnel, status);
    else
        control_serve(server, tenant, call, tunnel);
}
