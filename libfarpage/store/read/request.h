#pragma once

/* A reader's insides: reader.c is its way when all goes well, and degraded_read.c when not. */

#include "base/clock.h"
#include "store/read/reader.h"
#include "store/read/rebuild.h"

enum origin {
    ORIGIN_NONE, /* The page is not here yet. */
    ORIGIN_LOCAL,
    ORIGIN_LENDER,
    ORIGIN_REBUILD,
    ORIGIN_CANCELLED,
};

/* One page of a fetch. */
struct part {
    struct request *request;
    slot_id slot;
    struct location location; /* Where it was last sought. Pinned while `is_reading`. */
    uint8_t *landing;
    enum origin origin;
    uint32_t lender;
    bool is_reading; /* A transfer is out for it, even if a rebuild has won the race. */
    bool has_failed;
    bool is_corrupt;
    int disk_failure;        /* Why it counts as corrupt, unless that is its check. */
    uint32_t spoilt_sources; /* The chunks from which it could not be rebuilt. */
    struct rebuild *rebuild;
    uint32_t covered; /* The parts that its transfer is for, from this one on. */
    struct transfer transfer;
};

struct request {
    struct fetch fetch;
    struct part *parts;
    uint8_t *landing; /* The encoded pages, back to back. */
    uint32_t missing;
    uint32_t transfers_out;
    bool is_released; /* And is free once no transfer can touch its landing. */
    struct patience patience;
};

struct reader {
    struct io_context io;
    struct catalog *catalog;
    struct rebuilder rebuilder;
    struct reader_size size;
    uint32_t request_count;
    size_t page_count;
    struct request *requests;
    struct part *parts;
    slot_id *slots;
    uint8_t *decoded;
    struct fetch *free_singles;
    struct fetch *free_windows;
    struct fetch *arrived;
    bool has_degraded_reads; /* Some missing page is not simply being read. */
    bool is_stuck;           /* Some can only be waited for. */
};

static inline const struct place *part_place(const struct reader *reader, const struct part *part)
{
    uint32_t chunk = part->location.offset / reader->io.store->shape.chunk_bytes;
    return &catalog_stripe(reader->catalog, part->location.stripe)->places[chunk];
}

/* Submits one transfer for `count` neighbours, whose pins it takes over. */
void part_read(struct reader *reader, struct part *first, uint32_t count);

void part_note_here(struct reader *reader, struct part *part, enum origin origin);

/* Does what can be done for each missing page. It fails if one is lost, or has been too long. */
int degraded_read_advance(struct reader *reader, struct error *error);
void degraded_read_note_transfer(struct reader *reader, const struct transfer *transfer);

/* The page failed its check. Returns -EAGAIN if it is sought again. */
int degraded_read_note_corruption(struct reader *reader, struct part *part, struct error *error);
