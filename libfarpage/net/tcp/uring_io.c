/*
 * One system call sends a batch and posts the receive for its replies, and looking for them takes
 * none. At most one send and one receive are in flight, since two of a kind may be reordered.
 */
#include "net/tcp/data_path.h"

#include "net/transfer/ring.h"

#include <errno.h>

enum {
    RING_ENTRIES = 2
};
enum {
    SEND_TAG = 1,
    RECEIVE_TAG = 2
};

static void queue_operations(struct tcp_data_path *tcp)
{
    struct msghdr *outgoing = tcp->uring.sending ? NULL : pipeline_to_send(&tcp->pipeline);
    if (outgoing) {
        struct io_uring_sqe *entry = io_uring_get_sqe(&tcp->uring.ring);
        io_uring_prep_sendmsg(entry, tcp->socket, outgoing, MSG_NOSIGNAL);
        io_uring_sqe_set_data64(entry, SEND_TAG);
        tcp->uring.sending = true;
    }
    struct msghdr *incoming = tcp->uring.receiving ? NULL : pipeline_to_receive(&tcp->pipeline);
    if (incoming) {
        struct io_uring_sqe *entry = io_uring_get_sqe(&tcp->uring.ring);
        io_uring_prep_recvmsg(entry, tcp->socket, incoming, 0);
        io_uring_sqe_set_data64(entry, RECEIVE_TAG);
        tcp->uring.receiving = true;
    }
}

static int take_completion(struct tcp_data_path *tcp, struct io_uring_cqe *completion,
                           struct error *error)
{
    bool is_send = io_uring_cqe_get_data64(completion) == SEND_TAG;
    /* The kernel cancels what a thread submitted when that thread exits. */
    int result = completion->res == -ECANCELED ? -EINTR : completion->res;
    io_uring_cqe_seen(&tcp->uring.ring, completion);
    if (is_send) {
        tcp->uring.sending = false;
        return pipeline_note_sent(&tcp->pipeline, result, error);
    }
    tcp->uring.receiving = false;
    return pipeline_note_received(&tcp->pipeline, result, error);
}

static int submit(struct tcp_data_path *tcp, struct error *error)
{
    queue_operations(tcp);
    if (io_uring_sq_ready(&tcp->uring.ring) == 0)
        return 0;
    int status = io_uring_submit(&tcp->uring.ring);
    if (status >= 0 || status == -EAGAIN || status == -EINTR)
        return 0;
    return peer_lost(tcp->pipeline.peer, status, error);
}

static int advance(struct data_path *data_path, struct error *error)
{
    struct tcp_data_path *tcp = tcp_data_path_of(data_path);
    struct io_uring_cqe *completion;
    int status = submit(tcp, error);
    while (status == 0 && io_uring_peek_cqe(&tcp->uring.ring, &completion) == 0) {
        status = take_completion(tcp, completion, error);
        if (status == 0 && io_uring_cq_ready(&tcp->uring.ring) == 0)
            status = submit(tcp, error);
    }
    return status < 0 ? status : pipeline_collect(&tcp->pipeline);
}

static bool prepare_wait(struct data_path *data_path)
{
    struct io_uring *ring = &tcp_data_path_of(data_path)->uring.ring;
    return io_uring_sq_ready(ring) == 0 && io_uring_cq_ready(ring) == 0;
}

static void close_data_path(struct data_path *data_path)
{
    struct tcp_data_path *tcp = tcp_data_path_of(data_path);
    struct io_uring *ring = &tcp->uring.ring;
    shutdown(tcp->socket, SHUT_RDWR);
    unsigned in_kernel = tcp->uring.sending + tcp->uring.receiving - io_uring_sq_ready(ring);
    struct io_uring_cqe *completion;
    while (io_uring_cq_ready(ring) < in_kernel) {
        int status = io_uring_wait_cqe_nr(ring, &completion, in_kernel);
        if (status < 0 && status != -EINTR)
            break;
    }
    ring_close(ring);
    tcp_data_path_free(tcp);
}

int tcp_drive_by_uring(struct tcp_data_path *tcp)
{
    static const struct data_path_operations operations = {
        .start = tcp_data_path_start,
        .advance = advance,
        .prepare_wait = prepare_wait,
        .close = close_data_path,
    };
    struct io_uring *ring = &tcp->uring.ring;
    int status = ring_open(ring, RING_ENTRIES);
    if (status < 0)
        return status;
    tcp->data_path.operations = &operations;
    tcp->data_path.descriptor = ring->ring_fd;
    return 0;
}
