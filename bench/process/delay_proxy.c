#include "delay_proxy.h"

#include "base/clock.h"
#include "base/units.h"
#include "child.h"
#include "loopback.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_PACKET_BYTES = 256 * KIB,
    MAX_HELD_BYTES = 64 * MIB,
};

/* What one read returned. */
struct packet {
    STAILQ_ENTRY(packet) link;
    uint64_t due;
    size_t length;
    char bytes[];
};

struct direction {
    int from;
    int to;
    uint64_t delay;
    STAILQ_HEAD(, packet) held;
    size_t held_bytes;
};

static int take_in(struct direction *direction)
{
    char bytes[MAX_PACKET_BYTES];
    ssize_t length = recv(direction->from, bytes, sizeof bytes, 0);
    if (length <= 0)
        return -EPIPE;
    if (direction->delay == 0)
        return loopback_send(direction->to, bytes, (size_t)length);
    struct packet *packet = malloc(sizeof *packet + (size_t)length);
    if (!packet)
        return -ENOMEM;
    packet->due = clock_now() + direction->delay;
    packet->length = (size_t)length;
    memcpy(packet->bytes, bytes, packet->length);
    STAILQ_INSERT_TAIL(&direction->held, packet, link);
    direction->held_bytes += packet->length;
    return 0;
}

static int pass_on_oldest(struct direction *direction)
{
    struct packet *packet = STAILQ_FIRST(&direction->held);
    STAILQ_REMOVE_HEAD(&direction->held, link);
    direction->held_bytes -= packet->length;
    int status = loopback_send(direction->to, packet->bytes, packet->length);
    free(packet);
    return status;
}

static bool await_input(int socket, uint64_t limit)
{
    struct pollfd input = {.fd = socket, .events = POLLIN};
    struct timespec timeout = clock_timespec(limit);
    return ppoll(&input, 1, &timeout, NULL) > 0;
}

static void *relay(void *argument)
{
    struct direction *direction = argument;
    STAILQ_INIT(&direction->held);
    for (bool open = true; open || !STAILQ_EMPTY(&direction->held);) {
        const struct packet *oldest = STAILQ_FIRST(&direction->held);
        uint64_t now = clock_now();
        if (oldest && oldest->due <= now)
            open &= pass_on_oldest(direction) == 0;
        else if (oldest && (!open || direction->held_bytes >= MAX_HELD_BYTES))
            clock_sleep(oldest->due - now);
        else if (!oldest || await_input(direction->from, oldest->due - now))
            open = take_in(direction) == 0;
    }
    shutdown(direction->to, SHUT_WR);
    return NULL;
}

/* Requests take the whole delay and replies none, which costs one timer a round trip. */
static void serve_connection(int client, uint16_t server_port, uint64_t delay)
{
    int server = loopback_connect(server_port);
    struct direction requests = {.from = client, .to = server, .delay = delay};
    struct direction replies = {.from = server, .to = client};
    pthread_t thread;
    if (server < 0 || pthread_create(&thread, NULL, relay, &replies) != 0)
        return;
    relay(&requests);
    pthread_join(thread, NULL);
}

static void serve(int listener, uint16_t server_port, uint64_t delay)
{
    prctl(PR_SET_TIMERSLACK, 1);
    signal(SIGCHLD, SIG_IGN);
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        struct error error;
        if (child_fork(&error) == 0) {
            serve_connection(client, server_port, delay);
            return;
        }
    }
}

pid_t delay_proxy_start(uint16_t *port, uint64_t delay, struct error *error)
{
    uint16_t server_port = *port;
    int listener = loopback_listen(port);
    if (listener < 0)
        return error_set(error, listener, "the proxy cannot listen: %s", strerror(-listener));
    pid_t proxy = child_fork(error);
    if (proxy == 0) {
        serve(listener, server_port, delay);
        _exit(EXIT_SUCCESS);
    }
    close(listener);
    return proxy;
}
