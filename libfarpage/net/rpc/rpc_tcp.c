#include "net/rpc/rpc_tcp.h"

#include "net/transfer/watcher.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct tcp_client {
    struct rpc_client client; /* Its descriptor is an epoll, which also shows room to send. */
    struct peer peer;
    int socket;
    bool shows_room;
    bool has_new_calls;
    int failure;
    struct error reason;

    struct slot {
        struct rpc_call *call;
        uint64_t end; /* Its request has left once `sent` reaches this. */
    } slots[CALLS_IN_FLIGHT];
    uint64_t sent;

    size_t unsent;
    size_t received;
    uint8_t send_buffer[CALLS_IN_FLIGHT * (sizeof(struct call_frame) + MAX_CALL_BYTES)];
    uint8_t inbox[CALLS_IN_FLIGHT * (sizeof(struct reply_frame) + MAX_CALL_BYTES)];
};

static void append(struct tcp_client *tcp, const void *bytes, size_t count)
{
    if (count > 0)
        memcpy(tcp->send_buffer + tcp->unsent, bytes, count);
    tcp->unsent += count;
}

static void start(struct rpc_client *client, struct rpc_call *call)
{
    struct tcp_client *tcp = (struct tcp_client *)client;
    uint32_t slot = 0;
    while (slot < CALLS_IN_FLIGHT && tcp->slots[slot].call)
        slot++;
    assert(slot < CALLS_IN_FLIGHT && call->request_bytes <= MAX_CALL_BYTES);

    struct call_frame frame = {slot, call->procedure, call->request_bytes};
    append(tcp, &frame, sizeof frame);
    append(tcp, call->request, call->request_bytes);
    tcp->slots[slot] = (struct slot){call, tcp->sent + tcp->unsent};
    tcp->has_new_calls = true;
}

static int send_some(struct tcp_client *tcp)
{
    tcp->has_new_calls = false;
    if (tcp->unsent == 0)
        return 0;
    ssize_t sent = send(tcp->socket, tcp->send_buffer, tcp->unsent, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        return -errno;
    if (sent > 0) {
        tcp->sent += (size_t)sent;
        tcp->unsent -= (size_t)sent;
        memmove(tcp->send_buffer, tcp->send_buffer + sent, tcp->unsent);
    }
    return watcher_show_room(tcp->client.descriptor, tcp->socket, tcp->unsent > 0,
                             &tcp->shows_room);
}

static int receive_some(struct tcp_client *tcp)
{
    ssize_t received = recv(tcp->socket, tcp->inbox + tcp->received,
                            sizeof tcp->inbox - tcp->received, MSG_DONTWAIT);
    if (received < 0)
        return errno == EAGAIN ? 0 : -errno;
    tcp->received += (size_t)received;
    return received > 0 ? 0 : -ECONNRESET;
}

static int check_frame(struct tcp_client *tcp, const struct reply_frame *frame)
{
    if (frame->slot == FRAME_REFUSAL)
        return error_set(&tcp->reason, -EPROTO,
                         "server %s refused a call (%s); check the server's log", tcp->peer.name,
                         wire_status_text(frame->status));
    const struct slot *slot = frame->slot < CALLS_IN_FLIGHT ? &tcp->slots[frame->slot] : NULL;
    if (!slot || !slot->call || slot->end > tcp->sent || frame->length > MAX_CALL_BYTES ||
        frame->length > slot->call->reply_capacity)
        return error_set(&tcp->reason, -EPROTO,
                         "server %s sent a reply that fits no call; install the same release on "
                         "both machines",
                         tcp->peer.name);
    return 0;
}

/* Finishes the calls whose replies are whole, up to the first bad frame. */
static int take_replies(struct tcp_client *tcp, struct rpc_call **done)
{
    int count = 0;
    size_t taken = 0;
    struct reply_frame frame;
    while (tcp->received - taken >= sizeof frame) {
        memcpy(&frame, tcp->inbox + taken, sizeof frame);
        tcp->failure = check_frame(tcp, &frame);
        if (tcp->failure < 0 || tcp->received - taken < sizeof frame + frame.length)
            break;

        struct rpc_call *call = tcp->slots[frame.slot].call;
        tcp->slots[frame.slot].call = NULL;
        if (frame.length > 0)
            memcpy(call->reply, tcp->inbox + taken + sizeof frame, frame.length);
        call->reply_bytes = frame.length;
        call->status = frame.status;
        call->next = NULL;
        *done = call;
        done = &call->next;
        count++;
        taken += sizeof frame + frame.length;
    }
    tcp->received -= taken;
    memmove(tcp->inbox, tcp->inbox + taken, tcp->received);
    return count;
}

static int reap(struct rpc_client *client, struct rpc_call **done, struct error *error)
{
    struct tcp_client *tcp = (struct tcp_client *)client;
    int count = 0;
    *done = NULL;
    if (tcp->failure == 0) {
        int status = send_some(tcp);
        if (status == 0)
            status = receive_some(tcp);
        if (status == 0)
            count = take_replies(tcp, done);
        else
            tcp->failure = peer_lost(&tcp->peer, status, &tcp->reason);
    }
    if (count > 0 || tcp->failure == 0)
        return count;
    *error = tcp->reason;
    return tcp->failure;
}

static bool prepare_wait(struct rpc_client *client)
{
    const struct tcp_client *tcp = (struct tcp_client *)client;
    return !tcp->has_new_calls && tcp->failure == 0;
}

static void close_client(struct rpc_client *client)
{
    struct tcp_client *tcp = (struct tcp_client *)client;
    if (client->descriptor >= 0)
        close(client->descriptor);
    close(tcp->socket);
    free(tcp);
}

int rpc_adopt_tcp(const struct peer *peer, int socket, struct rpc_client **client,
                  struct error *error)
{
    static const struct rpc_operations operations = {start, reap, prepare_wait, close_client};
    struct tcp_client *tcp = calloc(1, sizeof *tcp);
    if (!tcp) {
        close(socket);
        return out_of_memory(error);
    }
    tcp->peer = *peer;
    tcp->socket = socket;
    tcp->client = (struct rpc_client){&operations, watcher_open(&socket, 1)};
    int status = tcp->client.descriptor;
    if (status < 0) {
        close_client(&tcp->client);
        return error_set(error, status,
                         "cannot watch the connection to server %s (%s); raise `ulimit -n`",
                         peer->name, strerror(-status));
    }
    *client = &tcp->client;
    return 0;
}

int rpc_open_tcp(const struct peer *peer, struct rpc_client **client, struct error *error)
{
    int socket = peer_join_session(peer, WIRE_CALLS, error);
    return socket < 0 ? socket : rpc_adopt_tcp(peer, socket, client, error);
}
