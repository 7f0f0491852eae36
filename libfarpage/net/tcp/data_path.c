#include "net/tcp/data_path.h"

#include "base/log.h"

#include <linux/pkt_sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int choose_driver(struct tcp_data_path *tcp)
{
    int status = tcp_drive_by_uring(tcp);
    if (status == 0)
        return 0;
    log_line(LOG_DEBUG, "io_uring is not available (%s); using plain sockets", strerror(-status));
    return tcp_drive_plainly(tcp);
}

int tcp_data_path_open(const struct peer *peer, uint32_t depth, bool roams,
                       struct data_path **data_path, struct error *error)
{
    int socket = peer_join_session(peer, WIRE_DATA, error);
    if (socket < 0)
        return socket;
    struct tcp_data_path *tcp = calloc(1, sizeof *tcp);
    if (!tcp) {
        close(socket);
        return out_of_memory(error);
    }
    tcp->socket = socket;
    tcp->data_path.depth = depth;

    int status = pipeline_init(&tcp->pipeline, peer, depth);
    /* A ring's operations finish only through the thread that began them. */
    if (status == 0)
        status = roams ? tcp_drive_plainly(tcp) : choose_driver(tcp);
    if (status < 0) {
        tcp_data_path_free(tcp);
        return error_set(error, status,
                         "cannot open a channel to server %s (%s); raise `ulimit -n`, or lower "
                         "--fault-threads",
                         peer->name, strerror(-status));
    }
    *data_path = &tcp->data_path;
    return 0;
}

void tcp_data_path_start(struct data_path *data_path, const struct transfer *transfer)
{
    struct tcp_data_path *tcp = tcp_data_path_of(data_path);
    /* Its requests then pass write-back in the interface's queue, if that has priority bands. */
    if (transfer->is_urgent && !tcp->has_priority) {
        setsockopt(tcp->socket, SOL_SOCKET, SO_PRIORITY, &(int){TC_PRIO_INTERACTIVE}, sizeof(int));
        tcp->has_priority = true;
    }
    pipeline_start(&tcp->pipeline, transfer);
}

void tcp_data_path_free(struct tcp_data_path *tcp)
{
    close(tcp->socket);
    pipeline_destroy(&tcp->pipeline);
    free(tcp);
}
