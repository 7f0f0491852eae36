/* The socket sits behind an epoll descriptor, which turns room to send into readability. */
#include "net/tcp/data_path.h"

#include "net/transfer/watcher.h"

#include <errno.h>
#include <unistd.h>

/* A socket that broke while idle stays readable, and would keep its caller from ever sleeping. */
static int check_quiet(struct tcp_data_path *tcp, struct error *error)
{
    char unasked;
    if (recv(tcp->socket, &unasked, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN)
        return 0;
    return peer_lost(tcp->pipeline.peer, -ECONNRESET, error);
}

static int advance(struct data_path *data_path, struct error *error)
{
    struct tcp_data_path *tcp = tcp_data_path_of(data_path);
    struct msghdr *message;
    int status = 0;
    ssize_t sent = 0;
    while (status == 0 && sent >= 0 && (message = pipeline_to_send(&tcp->pipeline))) {
        sent = sendmsg(tcp->socket, message, MSG_DONTWAIT | MSG_NOSIGNAL);
        status = pipeline_note_sent(&tcp->pipeline, sent < 0 ? -errno : sent, error);
    }
    if (status < 0)
        return status;

    message = pipeline_to_receive(&tcp->pipeline);
    if (!message)
        return check_quiet(tcp, error);
    ssize_t received = recvmsg(tcp->socket, message, MSG_DONTWAIT);
    status = pipeline_note_received(&tcp->pipeline, received < 0 ? -errno : received, error);
    return status < 0 ? status : pipeline_collect(&tcp->pipeline);
}

static bool prepare_wait(struct data_path *data_path)
{
    struct tcp_data_path *tcp = tcp_data_path_of(data_path);
    return watcher_show_room(data_path->descriptor, tcp->socket,
                             pipeline_has_unsent(&tcp->pipeline), &tcp->shows_room) == 0;
}

static void close_data_path(struct data_path *data_path)
{
    close(data_path->descriptor);
    tcp_data_path_free(tcp_data_path_of(data_path));
}

int tcp_drive_plainly(struct tcp_data_path *tcp)
{
    static const struct data_path_operations operations = {
        .start = tcp_data_path_start,
        .advance = advance,
        .prepare_wait = prepare_wait,
        .close = close_data_path,
    };
    tcp->data_path.operations = &operations;
    tcp->data_path.descriptor = watcher_open(&tcp->socket, 1);
    return tcp->data_path.descriptor < 0 ? tcp->data_path.descriptor : 0;
}
