#pragma once

#include "net/wire/peer.h"
#include "net/wire/procedure.h"

/* It and its reply buffer belong to the client from rpc_start() until it is reaped. */
struct rpc_call {
    enum procedure procedure;
    const void *request; /* Any memory. It is copied before rpc_start() returns. */
    uint32_t request_bytes;
    void *reply; /* Any memory. A longer reply than it holds fails the connection. */
    uint32_t reply_capacity;
    bool expects_long_reply; /* Has RDMA fetch all of `reply_capacity` at once. */
    uint32_t reply_bytes;
    uint32_t status; /* An enum wire_status. */
    void *owner;
    struct rpc_call *next;
};

/*
 * A connection that carries calls to a server's workers. They finish in any order. One thread may
 * open it and another use it. Only opening blocks, and deadlines are the user's.
 */
struct rpc_client {
    const struct rpc_operations *operations;
    int descriptor;
};

struct rpc_operations {
    /* Fewer than CALLS_IN_FLIGHT must be outstanding. The next reap sends it. */
    void (*start)(struct rpc_client *client, struct rpc_call *call);

    /* Returns how many calls have finished, chained from `*done`. A failure is for good. */
    int (*reap)(struct rpc_client *client, struct rpc_call **done, struct error *error);

    /* True: the descriptor becomes readable as soon as a reap has work. False: it has already. */
    bool (*prepare_wait)(struct rpc_client *client);

    /* Outstanding calls are dropped, and their buffers are not touched again. */
    void (*close)(struct rpc_client *client);
};

/* How a reply gets back over RDMA. */
enum reply_path {
    REPLY_ADAPTIVE, /* Fetched by the client, and sent by the server while that is slow. */
    REPLY_FETCHED,
    REPLY_SENT,
};

int rpc_open_tcp(const struct peer *peer, struct rpc_client **client, struct error *error);

/* -ENOMEM: the limit on locked memory is too low, here or on the server. */
int rpc_open_rdma(const struct peer *peer, enum reply_path path, struct rpc_client **client,
                  struct error *error);

/* The verbs that each side has posted on one connection. */
struct rpc_counts {
    uint64_t writes;
    uint64_t sends;
    uint64_t reads;
    uint64_t empty_reads; /* Those of `reads` that brought nothing of use. */
    uint64_t receives;
    uint64_t server_sends; /* It and the next: just before the latest reply was finished. */
    uint64_t server_receives;
};

/* Only for a client from rpc_open_rdma(). */
struct rpc_counts rpc_rdma_counts(const struct rpc_client *client);
