#include "tcp/listener.h"

#include "base/clock.h"
#include "diagnostics/counters.h"
#include "diagnostics/log_limit.h"
#include "tcp/connection.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define OVERLOAD_PAUSE (250 * MILLISECOND)
#define THREAD_EXIT_TIME MILLISECOND

int tcp_listener_resolve(const struct address *address, union endpoint *endpoint,
                         struct error *error)
{
    union endpoint found[MAX_ENDPOINTS];
    int count = endpoint_resolve(address, found, error);
    if (count < 0)
        return error_set(error, count, "%s; give an address of this machine", error->text);
    /* A name with both kinds of address is more often reached by IPv4. */
    *endpoint = found[0];
    for (int i = 1; i < count && endpoint->any.sa_family != AF_INET; i++) {
        if (found[i].any.sa_family == AF_INET)
            *endpoint = found[i];
    }
    return 0;
}

static const char *listen_remedy(int failure)
{
    if (failure == EADDRINUSE)
        return "stop what uses that port, or give --listen another";
    if (failure == EACCES)
        return "give --listen a port above 1023";
    return "give --listen an address of this machine";
}

int tcp_listener_open(union endpoint *endpoint, struct error *error)
{
    int listener = socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener >= 0 &&
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(listener, &endpoint->any, endpoint_bytes(endpoint)) == 0 &&
        listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, &endpoint->any, &(socklen_t){sizeof *endpoint}) == 0)
        return listener;

    int failure = errno;
    if (listener >= 0)
        close(listener);
    char name[ADDRESS_TEXT_BYTES];
    return error_set(error, -failure, "cannot listen on %s (%s); %s",
                     endpoint_format(endpoint, name), strerror(failure), listen_remedy(failure));
}

/* Descriptors and threads may run out before the limit. Pending connections yield those too. */
static bool make_way(struct server *server)
{
    bool has_shed = connection_limit_shed_pending_connection(&server->connection_limit);
    if (has_shed)
        clock_sleep(THREAD_EXIT_TIME);
    return has_shed;
}

void tcp_listener_accept(struct server *server, int listener)
{
    static struct log_limit overloads;
    union endpoint origin = {.ipv6 = {0}};
    int socket = accept4(listener, &origin.any, &(socklen_t){sizeof origin}, SOCK_CLOEXEC);
    int status = socket < 0 ? -errno : tcp_connection_start(server, socket, &origin);
    if (socket < 0 && (status == -EAGAIN || status == -ECONNABORTED || make_way(server)))
        return;
    while (socket >= 0 && status < 0 && make_way(server))
        status = tcp_connection_start(server, socket, &origin);
    if (status == 0)
        return;

    if (socket >= 0) {
        counters.refused_connections++;
        close(socket);
    }
    log_limit_warn(&overloads,
                   "cannot take a connection (%s); raise `ulimit -n`, `ulimit -u` or `ulimit -v`",
                   strerror(-status));
    /* The listener stays readable until a descriptor is free. */
    clock_sleep(OVERLOAD_PAUSE);
}
