/*
 * Replies are gathered, and sent in one call before the next receive. A read goes out straight from
 * its slab. Of a write, only what arrived together with its request is copied a second time.
 */
#include "tcp/data.h"

#include "base/idle.h"
#include "diagnostics/log_limit.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

enum {
    BATCH_REPLIES = 64,
    INBOX_BYTES = BATCH_REPLIES * sizeof(struct wire_request)
};

struct connection {
    struct session *session;
    int socket;
    struct idle idle;

    uint8_t inbox[INBOX_BYTES];
    size_t inbox_start;
    size_t inbox_end;

    size_t reply_count;
    struct wire_reply replies[BATCH_REPLIES];
    struct lent_slab *held[BATCH_REPLIES]; /* NULL where a reply has no payload. */
    size_t vector_count;
    struct iovec vectors[2 * BATCH_REPLIES];
};

#ifdef __SANITIZE_THREAD__
/*
 * ThreadSanitizer notes a send's reads after the call returns. By then the job may have the reply,
 * and may rightly have overwritten those bytes through another connection.
 */
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "race:^send_vectors$";
}
#endif

static int send_vectors(int socket, struct iovec *vectors, size_t count)
{
    while (count > 0) {
        struct msghdr message = {.msg_iov = vectors, .msg_iovlen = count};
        ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return -errno;
        size_t passed = sent < 0 ? 0 : (size_t)sent;
        for (; count > 0 && passed >= vectors->iov_len; vectors++, count--)
            passed -= vectors->iov_len;
        if (count > 0)
            *vectors =
                (struct iovec){(char *)vectors->iov_base + passed, vectors->iov_len - passed};
    }
    return 0;
}

static int flush_replies(struct connection *connection)
{
    int status = send_vectors(connection->socket, connection->vectors, connection->vector_count);
    for (size_t i = 0; i < connection->reply_count; i++) {
        if (connection->held[i])
            session_release(connection->session, connection->held[i]);
    }
    connection->reply_count = 0;
    connection->vector_count = 0;
    return status;
}

/* Takes over the hold on `slab`, in which the payload lies. */
static int add_reply(struct connection *connection, enum wire_status status, struct lent_slab *slab,
                     struct iovec payload)
{
    struct wire_reply *reply = &connection->replies[connection->reply_count];
    *reply = (struct wire_reply){status, (uint32_t)payload.iov_len};
    connection->held[connection->reply_count++] = slab;
    connection->vectors[connection->vector_count++] = (struct iovec){reply, sizeof *reply};
    if (slab)
        connection->vectors[connection->vector_count++] = payload;
    return connection->reply_count == BATCH_REPLIES ? flush_replies(connection) : 0;
}

static ssize_t receive_some(struct connection *connection, struct msghdr *message)
{
    /* The poll runs from here, because sending a large reply may have used up all of its time. */
    idle_note_work(&connection->idle);
    if (idle_wants_requesters_cpu(&connection->idle)) {
        int cpu = -1;
        getsockopt(connection->socket, SOL_SOCKET, SO_INCOMING_CPU, &cpu, &(socklen_t){sizeof cpu});
        idle_join_cpu(&connection->idle, cpu);
    }
    for (int flags = MSG_DONTWAIT;;) {
        ssize_t received = recvmsg(connection->socket, message, flags);
        if (received >= 0)
            return received > 0 ? received : -ECONNRESET;
        if (errno != EAGAIN && errno != EINTR)
            return -errno;
        flags = idle_keep_polling(&connection->idle) ? MSG_DONTWAIT : 0;
    }
}

/* Fills `destination` with the next bytes of the stream. What arrives beyond stays in the inbox. */
static int take(struct connection *connection, void *destination, size_t bytes)
{
    size_t done = min_u64(bytes, connection->inbox_end - connection->inbox_start);
    memcpy(destination, connection->inbox + connection->inbox_start, done);
    connection->inbox_start += done;
    if (done == bytes)
        return 0;

    int status = flush_replies(connection);
    if (status < 0)
        return status;
    while (done < bytes) {
        struct iovec parts[] = {{(char *)destination + done, bytes - done},
                                {connection->inbox, sizeof connection->inbox}};
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
        ssize_t received = receive_some(connection, &message);
        if (received < 0)
            return (int)received;
        done += (size_t)received;
    }
    connection->inbox_start = 0;
    connection->inbox_end = done - bytes;
    return 0;
}

static enum wire_status check_request(const struct wire_request *request)
{
    if ((request->operation != WIRE_READ && request->operation != WIRE_WRITE) ||
        request->length == 0 || request->length > WIRE_MAX_TRANSFER_BYTES)
        return WIRE_BAD_REQUEST;
    return (uint64_t)request->offset + request->length <= SLAB_BYTES ? WIRE_OK : WIRE_OUT_OF_BOUNDS;
}

static int refuse(struct connection *connection, enum wire_status status)
{
    static struct log_limit refusals;
    log_limit_warn(&refusals, "refused a transfer of job %s: %s", session_name(connection->session),
                   wire_status_text(status));
    add_reply(connection, status, NULL, (struct iovec){0});
    return -EPROTO;
}

static int serve_request(struct connection *connection)
{
    struct wire_request request;
    int status = take(connection, &request, sizeof request);
    if (status < 0)
        return status;
    enum wire_status verdict = check_request(&request);
    if (verdict != WIRE_OK)
        return refuse(connection, verdict);
    struct lent_slab *slab = session_hold(connection->session, request.slab);
    if (!slab)
        return refuse(connection, WIRE_NO_SLAB);

    uint8_t *place = slab->memory + request.offset;
    if (request.operation == WIRE_READ)
        return add_reply(connection, WIRE_OK, slab, (struct iovec){place, request.length});
    status = take(connection, place, request.length);
    session_release(connection->session, slab);
    return status < 0 ? status : add_reply(connection, WIRE_OK, NULL, (struct iovec){0});
}

void tcp_data_serve(struct session *session, int socket)
{
    struct connection connection = {.session = session, .socket = socket};
    idle_prefer_short_turns();
    while (serve_request(&connection) == 0)
        continue;
    flush_replies(&connection);
}
