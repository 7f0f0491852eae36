#include "net/wire/socket_io.h"

#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#define FINISH_TIME SECOND

enum {
    KEEPALIVE_IDLE_SECONDS = 60,
    KEEPALIVE_INTERVAL_SECONDS = 10,
    KEEPALIVE_PROBES = 6
};

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

void socket_tune(int socket)
{
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

static int await_connection(int socket, struct deadline *deadline)
{
    int status = deadline_poll(deadline, socket, POLLOUT);
    if (status < 0)
        return status;
    int failure = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure}) != 0)
        return -errno;
    return -failure;
}

int socket_connect(const union endpoint *endpoint, struct deadline *deadline)
{
    int stream = socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (stream < 0)
        return -errno;
    socket_tune(stream);

    int status = connect(stream, &endpoint->any, endpoint_bytes(endpoint)) == 0 ? 0 : -errno;
    if (status == -EINPROGRESS)
        status = await_connection(stream, deadline);
    /* On a non-blocking socket, some kernels' io_uring gives EAGAIN where it should wait. */
    if (status == 0 && fcntl(stream, F_SETFL, 0) != 0)
        status = -errno;
    if (status < 0) {
        close(stream);
        return status;
    }
    return stream;
}

int socket_send(int socket, const void *message, size_t bytes, struct deadline *deadline)
{
    int status = 0;
    for (size_t done = 0; done < bytes && status == 0;) {
        ssize_t sent =
            send(socket, (const char *)message + done, bytes - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else
            status = errno == EAGAIN ? deadline_poll(deadline, socket, POLLOUT) : -errno;
    }
    return status;
}

ssize_t socket_receive_some(int socket, void *buffer, size_t capacity, struct deadline *deadline)
{
    for (;;) {
        ssize_t received = recv(socket, buffer, capacity, MSG_DONTWAIT);
        if (received >= 0)
            return received > 0 ? received : -ECONNRESET;
        int status = errno == EAGAIN ? deadline_poll(deadline, socket, POLLIN) : -errno;
        if (status < 0)
            return status;
    }
}

int socket_receive(int socket, void *message, size_t bytes, struct deadline *deadline)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t received =
            socket_receive_some(socket, (char *)message + done, bytes - done, deadline);
        if (received < 0)
            return (int)received;
        done += (size_t)received;
    }
    return 0;
}

void stream_finish(int socket)
{
    struct deadline deadline = deadline_after(FINISH_TIME);
    char unread[PAGE_BYTES];
    shutdown(socket, SHUT_WR);
    while (deadline_remaining(&deadline) > 0) {
        if (socket_receive(socket, unread, sizeof unread, &deadline) < 0)
            break;
    }
}
