#pragma once

#include "coder/coder.h"
#include "store/stripe/io_context.h"

/*
 * One page, decoded from the same bytes of its stripe's other chunks. All that can be reached are
 * read, and the first K that give the right tag win, so a second slow or wrong server is no bar.
 */
struct rebuild {
    void *owner; /* Set it to NULL when the outcome is no longer wanted. */
    struct location location;
    struct page_auth page_auth;
    uint8_t *chunks;
    uint32_t flying; /* This and the next are masks of chunks. */
    uint32_t arrived;
    struct transfer transfers[MAX_WIDTH];
};

enum {
    REBUILDS = 8
};

/* A reader's rebuilds. Zero-initialised, it has none. The reader closes its coder. */
struct rebuilder {
    struct io_context *io;
    struct coder *coder;
    uint8_t *memory;
    struct rebuild rebuilds[REBUILDS];
    uint8_t scratch[PAGE_BYTES];
};

/* What it needs of the I/O context's arena. Those bytes come last in it. */
size_t rebuilder_bytes(struct shape shape);
int rebuilder_open(struct rebuilder *rebuilder, struct io_context *io, uint8_t *memory,
                   struct error *error);

/* Reads the chunks in `sources`, of a stripe that is pinned. NULL while all are in use. */
struct rebuild *rebuild_start(struct rebuilder *rebuilder, struct location location,
                              struct page_auth page_auth, uint32_t sources, void *owner);

bool rebuilder_owns(const struct rebuilder *rebuilder, const struct transfer *transfer);

enum rebuild_outcome {
    REBUILD_PENDING, /* Or no longer wanted. */
    REBUILD_DONE,
    REBUILD_SHORT,   /* Fewer than K chunks came. */
    REBUILD_CORRUPT, /* No K of those that came give the page. */
};

/* Takes in a transfer, whose `owner` is its rebuild. When done, `*encoded` is the page. */
enum rebuild_outcome rebuild_note(struct rebuilder *rebuilder, const struct transfer *transfer,
                                  const uint8_t **encoded);
