#include "control.h"

#include "base/log.h"
#include "net/stream.h"

static enum wire_status perform(struct session *session, struct wire_call call,
                                struct wire_answer *answer)
{
    if (call.operation == WIRE_BORROW && (call.argument & ~(uint32_t)WIRE_BORROW_FOR_RDMA) == 0)
        return session_lend(session, call.argument & WIRE_BORROW_FOR_RDMA, answer);
    if (call.operation == WIRE_RETURN)
        return session_take_back(session, call.argument);
    return WIRE_BAD_REQUEST;
}

void control_serve(struct server *server, struct session *session, int socket)
{
    const struct wire_answer blank = {.capacity = server->stock.capacity};
    uint32_t last_refusal = WIRE_OK;
    bool said_goodbye = false;
    struct wire_call call;

    log_line(LOG_INFO, "job %s has arrived", session_name(session));
    while (stream_receive(socket, &call, sizeof call, NULL) == 0) {
        said_goodbye = call.operation == WIRE_GOODBYE;
        if (said_goodbye)
            break;
        struct wire_answer answer = blank;
        answer.status = perform(session, call, &answer);
        /* A job keeps asking a full server, which must not fill the log as well. */
        if (answer.status != WIRE_OK && answer.status != last_refusal) {
            log_line(LOG_WARN, "refused a call of job %s: %s", session_name(session),
                     wire_status_text(answer.status));
            last_refusal = answer.status;
        }
        if (stream_send(socket, &answer, sizeof answer, NULL) < 0 ||
            answer.status == WIRE_BAD_REQUEST)
            break;
    }

    log_line(LOG_INFO, "job %s has left%s", session_name(session),
             said_goodbye ? "" : " without a goodbye");
    session_end(session);
    if (said_goodbye)
        stream_send(socket, &blank, sizeof blank, NULL);
}
