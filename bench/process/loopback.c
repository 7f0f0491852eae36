#include "loopback.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

static struct sockaddr_in address_of(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int abandon(int socket)
{
    int status = -errno;
    close(socket);
    return status;
}

/* The connections that a listener accepts inherit its TCP_NODELAY. */
static int open_socket(void)
{
    int opened = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (opened >= 0 && setsockopt(opened, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0)
        return abandon(opened);
    return opened < 0 ? -errno : opened;
}

int loopback_listen(uint16_t *chosen_port)
{
    struct sockaddr_in address = address_of(0);
    socklen_t length = sizeof address;
    int listener = open_socket();
    if (listener >= 0 && (bind(listener, (struct sockaddr *)&address, length) != 0 ||
                          listen(listener, SOMAXCONN) != 0 ||
                          getsockname(listener, (struct sockaddr *)&address, &length) != 0))
        return abandon(listener);
    *chosen_port = ntohs(address.sin_port);
    return listener;
}

int loopback_connect(uint16_t port)
{
    struct sockaddr_in address = address_of(port);
    int connection = open_socket();
    if (connection >= 0 && connect(connection, (struct sockaddr *)&address, sizeof address) != 0)
        return abandon(connection);
    return connection;
}

int loopback_send(int socket, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t sent = send(socket, (const char *)bytes + done, length - done, MSG_NOSIGNAL);
        if (sent < 0)
            return -errno;
        done += (size_t)sent;
    }
    return 0;
}
