#pragma once

#include "net/tcp/pipeline.h"
#include "net/transfer/data_path.h"

#include <liburing.h>

/* A pipeline and its socket, driven through io_uring or, where that is refused, directly. */
struct tcp_carrier {
    struct carrier carrier;
    int socket;
    bool has_priority;
    struct pipeline pipeline;
    union {
        struct {
            struct io_uring ring;
            bool sending;
            bool receiving;
        } uring;
        struct {
            uint32_t watched; /* epoll events */
        } plain;
    };
};

/* Each sets the carrier's operations and descriptor. */
int tcp_drive_by_uring(struct tcp_carrier *tcp);
int tcp_drive_plainly(struct tcp_carrier *tcp);

/* The operations that both share. The second is the last step of closing. */
void tcp_carrier_start(struct carrier *carrier, const struct transfer *transfer);
void tcp_carrier_free(struct tcp_carrier *tcp);

static inline struct tcp_carrier *tcp_carrier_of(struct carrier *carrier)
{
    return (struct tcp_carrier *)carrier;
}

int tcp_carrier_open(const struct peer *peer, uint32_t depth, bool roams, struct carrier **carrier,
                     struct error *error);
