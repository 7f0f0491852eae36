/*
 * The connection's thread receives calls, and a worker sends its own reply, which saves a wake-up.
 * What the socket does not take at once is left to the connection's thread.
 */
#include "tcp/calls.h"

#include "base/idle.h"
#include "base/log.h"
#include "base/mutex.h"
#include "base/units.h"
#include "diagnostics/log_limit.h"
#include "net/rpc/rpc_tcp.h"
#include "session/procedures.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct slot {
    struct task task;
    struct connection *connection;
    bool is_taken; /* From its call's arrival until the last byte of its reply is sent. */
    STAILQ_ENTRY(slot) link;

    struct call_frame call;
    _Alignas(uint64_t) uint8_t request[MAX_CALL_BYTES];
    struct {
        struct reply_frame frame;
        uint8_t body[MAX_CALL_BYTES];
    } reply;
};

struct connection {
    struct workers *workers;
    struct session *session;
    int socket;
    struct idle idle;
    int doorbell; /* Signalled by a worker that leaves a reply unsent. */

    /* Over the next four, each `is_taken`, and sending. No other is taken under it. */
    struct mutex lock;
    pthread_cond_t settled;
    uint32_t tasks; /* Queued or running. */
    STAILQ_HEAD(, slot) unsent;
    size_t sent; /* Of the first unsent reply. */

    struct slot slots[CALLS_IN_FLIGHT];
    size_t received;
    uint8_t inbox[sizeof(struct call_frame) + MAX_CALL_BYTES];
};

/* True if nothing is left. A broken socket shows itself to the next poll. */
static bool send_replies(struct connection *connection)
{
    mutex_assert_held(&connection->lock);
    for (struct slot *slot; (slot = STAILQ_FIRST(&connection->unsent));) {
        size_t rest = sizeof slot->reply.frame + slot->reply.frame.length - connection->sent;
        ssize_t sent = send(connection->socket, (uint8_t *)&slot->reply + connection->sent, rest,
                            MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < (ssize_t)rest) {
            connection->sent += sent > 0 ? (size_t)sent : 0;
            return false;
        }
        STAILQ_REMOVE_HEAD(&connection->unsent, link);
        connection->sent = 0;
        slot->is_taken = false;
    }
    return true;
}

static void run_call(struct task *task)
{
    struct slot *slot = (struct slot *)task;
    struct connection *connection = slot->connection;
    struct invocation invocation = {
        .session = connection->session,
        .procedure = slot->call.procedure,
        .request = slot->request,
        .request_bytes = slot->call.length,
        .reply = slot->reply.body,
    };
    enum wire_status status = procedure_run(&invocation);
    slot->reply.frame = (struct reply_frame){slot->call.slot, status, invocation.reply_bytes};

    SCOPED_MUTEX(&connection->lock);
    STAILQ_INSERT_TAIL(&connection->unsent, slot, link);
    if (!send_replies(connection))
        eventfd_write(connection->doorbell, 1);
    if (--connection->tasks == 0)
        pthread_cond_signal(&connection->settled);
}

/* False if the slot is taken. */
static bool submit(struct connection *connection, struct call_frame frame, const uint8_t *body)
{
    struct slot *slot = &connection->slots[frame.slot];
    mutex_lock(&connection->lock);
    bool was_free = !slot->is_taken;
    slot->is_taken = true;
    connection->tasks += was_free;
    mutex_unlock(&connection->lock);
    if (!was_free)
        return false;
    slot->call = frame;
    memcpy(slot->request, body, frame.length);
    /* A lookup takes less time than handing it to a worker, and its client soon asks again. */
    if (frame.procedure == PROCEDURE_LOOK_UP) {
        run_call(&slot->task);
        idle_note_work(&connection->idle);
    } else {
        workers_submit(connection->workers, &slot->task);
    }
    return true;
}

static int refuse(const struct connection *connection, const char *reason)
{
    static struct log_limit log_limit;
    log_limit_warn(&log_limit, "refused a call of job %s: %s", session_name(connection->session),
                   reason);
    return -EPROTO;
}

static int receive_calls(struct connection *connection)
{
    ssize_t received = recv(connection->socket, connection->inbox + connection->received,
                            sizeof connection->inbox - connection->received, MSG_DONTWAIT);
    if (received <= 0)
        return received < 0 && errno == EAGAIN ? 0 : -ECONNRESET;
    connection->received += (size_t)received;

    size_t taken = 0;
    struct call_frame frame;
    while (connection->received - taken >= sizeof frame) {
        memcpy(&frame, connection->inbox + taken, sizeof frame);
        if (frame.length > MAX_CALL_BYTES)
            return refuse(connection, "it is too long");
        if (connection->received - taken < sizeof frame + frame.length)
            break;
        if (frame.slot >= CALLS_IN_FLIGHT ||
            !submit(connection, frame, connection->inbox + taken + sizeof frame))
            return refuse(connection, "too many are in flight");
        taken += sizeof frame + frame.length;
    }
    connection->received -= taken;
    memmove(connection->inbox, connection->inbox + taken, connection->received);
    return 0;
}

static int serve_requests(struct connection *connection)
{
    struct pollfd watched[] = {{connection->socket, POLLIN, 0}, {connection->doorbell, POLLIN, 0}};
    struct pollfd *stream = &watched[0];
    const struct pollfd *doorbell = &watched[1];
    int status = 0;
    while (status == 0) {
        int timeout = idle_keep_polling(&connection->idle) ? 0 : -1;
        if (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), timeout)) < 0 ||
            stream->revents & (POLLHUP | POLLERR))
            return -ECONNRESET;
        if (doorbell->revents)
            eventfd_read(connection->doorbell, &(eventfd_t){0});
        if (doorbell->revents || stream->revents & POLLOUT) {
            mutex_lock(&connection->lock);
            stream->events = send_replies(connection) ? POLLIN : POLLIN | POLLOUT;
            mutex_unlock(&connection->lock);
        }
        if (stream->revents & POLLIN)
            status = receive_calls(connection);
    }
    return status;
}

static void serve(struct connection *connection)
{
    int status = serve_requests(connection);
    SCOPED_MUTEX(&connection->lock);
    while (connection->tasks > 0)
        mutex_wait(&connection->lock, &connection->settled);
    if (status == -EPROTO && send_replies(connection)) {
        struct reply_frame refusal = {FRAME_REFUSAL, WIRE_BAD_REQUEST, 0};
        send(connection->socket, &refusal, sizeof refusal, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
}

void tcp_calls_serve(struct server *server, struct session *session, int socket)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection || (connection->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0) {
        log_line(LOG_WARN,
                 "cannot take the calls of job %s (%s); free memory, or raise `ulimit -n`",
                 session_name(session), strerror(errno));
        free(connection);
        return;
    }
    connection->workers = server->workers;
    connection->session = session;
    connection->socket = socket;
    pthread_cond_init(&connection->settled, NULL);
    STAILQ_INIT(&connection->unsent);
    uint32_t origin = workers_new_origin(server->workers);
    for (size_t i = 0; i < CALLS_IN_FLIGHT; i++) {
        connection->slots[i].task = (struct task){.run = run_call, .origin = origin};
        connection->slots[i].connection = connection;
    }

    idle_prefer_short_turns();
    serve(connection);
    pthread_cond_destroy(&connection->settled);
    close(connection->doorbell);
    free(connection);
}
