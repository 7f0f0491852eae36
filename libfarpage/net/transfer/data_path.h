#pragma once

#include "net/transfer/arena.h"
#include "net/transfer/transfer.h"
#include "net/wire/peer.h"

/*
 * One transport's part of a channel. Transfers finish in the order in which they were started, so
 * a data path only counts them. The channel keeps the queue, the deadline and any failure.
 */
struct data_path {
    const struct data_path_operations *operations;
    int descriptor;
    uint32_t depth; /* The most that may be started and unfinished. */
};

struct data_path_operations {
    /* Takes note of a transfer, whose buffer it may use until the transfer finishes. */
    void (*start)(struct data_path *data_path, const struct transfer *transfer);

    /* Sends and receives what it can without blocking. Returns how many transfers finished. */
    int (*advance)(struct data_path *data_path, struct error *error);

    bool (*prepare_wait)(struct data_path *data_path);

    /* No buffer is touched once this returns. */
    void (*close)(struct data_path *data_path);
};
