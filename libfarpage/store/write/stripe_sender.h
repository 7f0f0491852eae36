#pragma once

#include "base/clock.h"
#include "coder/coder.h"
#include "store/stripe/io_context.h"
#include "store/write/repair.h"

/* The buffer of a stripe that is sent. It is kept until the stripe has all its redundancy. */
struct stripe_buffer {
    uint32_t stripe; /* 0: free. */
    uint8_t *bytes;
    uint32_t length; /* Of each chunk's write. 0 until it is sent. */
    uint32_t flying; /* This and the next are masks of chunks. */
    uint32_t confirmed;
    struct transfer transfers[MAX_WIDTH];
};

enum {
    MOST_STRIPE_BUFFERS = 8
};

/* Codes full stripes and sees them onto their servers, or elsewhere if those fail. */
struct stripe_sender {
    struct io_context io;
    struct repair *repair;
    struct coder *coder;
    uint32_t sent_count;
    uint32_t stripe_buffer_count; /* 0 with neither servers nor a disk. */
    struct stripe_buffer stripe_buffers[MOST_STRIPE_BUFFERS];
};

/* It must be closed even if this fails. */
int stripe_sender_open(struct stripe_sender *sender, struct repair *repair, struct error *error);
void stripe_sender_close(struct stripe_sender *sender);

/*
 * Waits briefly for a free stripe buffer, which is the caller's once that sets its `stripe`.
 * -EBUSY: the servers are behind. It fails as pool_take() does if the stripe buffers have nowhere
 * to go.
 */
int stripe_sender_claim(struct stripe_sender *sender, struct stripe_buffer **buffer,
                        struct error *error);

/* Takes over the writer's pin on the stripe, whose first `filled` bytes matter. */
void stripe_sender_send(struct stripe_sender *sender, struct stripe_buffer *buffer,
                        uint32_t filled);

void stripe_sender_maintain(struct stripe_sender *sender);

/* Waits briefly for every write, and fails as stripe_sender_claim() does. */
int stripe_sender_flush(struct stripe_sender *sender, struct error *error);
