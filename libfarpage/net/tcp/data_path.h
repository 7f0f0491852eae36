#pragma once

#include "net/tcp/pipeline.h"
#include "net/transfer/data_path.h"

#include <liburing.h>

/* A pipeline and its socket, driven through io_uring or, where that is refused, directly. */
struct tcp_data_path {
    struct data_path data_path;
    int socket;
    bool has_priority;
    struct pipeline pipeline;
    struct {
        struct io_uring ring;
        bool sending;
        bool receiving;
    } uring;
    bool shows_room; /* Without io_uring: its descriptor does. */
};

/* Each sets the data path's operations and descriptor. */
int tcp_drive_by_uring(struct tcp_data_path *tcp);
int tcp_drive_plainly(struct tcp_data_path *tcp);

/* The operations that both share. The second is the last step of closing. */
void tcp_data_path_start(struct data_path *data_path, const struct transfer *transfer);
void tcp_data_path_free(struct tcp_data_path *tcp);

static inline struct tcp_data_path *tcp_data_path_of(struct data_path *data_path)
{
    return (struct tcp_data_path *)data_path;
}

int tcp_data_path_open(const struct peer *peer, uint32_t depth, bool roams,
                       struct data_path **data_path, struct error *error);
