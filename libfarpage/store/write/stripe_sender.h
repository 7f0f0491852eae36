#pragma once

#include "base/clock.h"
#include "coder/coder.h"
#include "store/stripe/io_context.h"
#include "store/write/repair.h"

/* The buffer of a stripe that is sent. It is kept until the stripe has all its redundancy. */
struct parcel {
    uint32_t stripe; /* 0: free. */
    uint8_t *bytes;
    uint32_t length; /* Of each chunk's write. 0 until it is sent. */
    uint32_t flying; /* This and the next are masks of chunks. */
    uint32_t confirmed;
    struct transfer transfers[MAX_WIDTH];
};

enum {
    MOST_PARCELS = 8
};

/* Codes full stripes and sees them onto their servers, or elsewhere if those fail. */
struct outbox {
    struct lane lane;
    struct repair *repair;
    struct coder *coder;
    uint32_t sent_count;
    uint32_t parcel_count; /* 0 with neither servers nor a disk. */
    struct parcel parcels[MOST_PARCELS];
};

/* It must be closed even if this fails. */
int outbox_open(struct outbox *outbox, struct repair *repair, struct error *error);
void outbox_close(struct outbox *outbox);
uint64_t outbox_footprint(const struct outbox *outbox);

/*
 * Waits briefly for a free parcel, which is the caller's once that sets its `stripe`. -EBUSY: the
 * servers are behind. It fails as pool_take() does if the parcels have nowhere to go.
 */
int outbox_claim(struct outbox *outbox, struct parcel **parcel, struct error *error);

/* Takes over the writer's pin on the stripe, whose first `filled` bytes matter. */
void outbox_send(struct outbox *outbox, struct parcel *parcel, uint32_t filled);

void outbox_tend(struct outbox *outbox);

/* Waits briefly for every write, and fails as outbox_claim() does. */
int outbox_flush(struct outbox *outbox, struct error *error);

/* Sleeps until outbox_tend() has work, `descriptor` is readable, or `timeout_ms` is over. */
void outbox_wait(struct outbox *outbox, int descriptor, int timeout_ms);
