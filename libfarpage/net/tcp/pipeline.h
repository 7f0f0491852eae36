#pragma once

#include "net/transfer/transfer.h"
#include "net/wire/peer.h"

#include <sys/uio.h>

enum {
    PIPELINE_VECTORS = 128
};

/* One direction of the byte stream. */
struct flow {
    uint64_t position; /* How many transfers have passed whole. */
    size_t partial;    /* How many bytes of the next one have. */
    struct msghdr message;
    struct iovec vectors[PIPELINE_VECTORS];
};

/*
 * The requests and replies of a TCP data connection, with no I/O of its own. Replies come in order
 * and their sizes are known, so the kernel copies each straight into its transfer's buffer.
 *
 * finished <= min(outgoing.position, incoming.position), and both <= started <= finished + depth.
 */
struct pipeline {
    const struct peer *peer;
    struct exchange *exchanges;
    uint32_t depth;
    uint64_t started;
    uint64_t finished;
    struct flow outgoing;
    struct flow incoming;
};

int pipeline_init(struct pipeline *pipeline, const struct peer *peer, uint32_t depth);
void pipeline_destroy(struct pipeline *pipeline);
void pipeline_start(struct pipeline *pipeline, const struct transfer *transfer);

bool pipeline_has_unsent(const struct pipeline *pipeline);

/* What to send or receive next, or NULL. It is valid until the same function is called again. */
struct msghdr *pipeline_to_send(struct pipeline *pipeline);
struct msghdr *pipeline_to_receive(struct pipeline *pipeline);

/* `result` is that of the system call: a count of bytes, or -errno. */
int pipeline_note_sent(struct pipeline *pipeline, ssize_t result, struct error *error);
int pipeline_note_received(struct pipeline *pipeline, ssize_t result, struct error *error);

/* How many transfers have finished since the last call. */
int pipeline_collect(struct pipeline *pipeline);
