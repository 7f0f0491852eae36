#pragma once

#include "net/session/channel.h"
#include "settings/settings.h"

enum {
    CHUNK_BYTES = MAX_TRANSFER_BYTES, /* The largest. */
    SMALLEST_CHUNK_BYTES = CHUNK_BYTES / 4,
    MAX_WIDTH = MAX_DATA_CHUNKS + MAX_PARITY_CHUNKS,
    MAX_STRIPE_DATA_BYTES = MAX_DATA_CHUNKS * SMALLEST_CHUNK_BYTES,
};

/* A job's stripes: `data` chunks of pages, and then `parity` chunks. No page spans two chunks. */
struct shape {
    uint32_t data;
    uint32_t parity;
    uint32_t width;
    uint32_t chunk_bytes;
    uint32_t data_bytes;
};

/* Wider stripes have smaller chunks, because their buffers come out of the budget. */
static inline struct shape shape_of(struct code code)
{
    uint32_t width = code.data + code.parity;
    uint32_t chunk = width <= 2 ? CHUNK_BYTES : width <= 8 ? CHUNK_BYTES / 2 : SMALLEST_CHUNK_BYTES;
    return (struct shape){code.data, code.parity, width, chunk, code.data * chunk};
}

/* Sets of chunks, and of servers, are masks. The local tier's lenders lie beyond them. */
static inline uint64_t bit(uint32_t index)
{
    return index < MAX_SERVERS ? UINT64_C(1) << index : 0;
}

static inline uint32_t bit_count(uint64_t mask)
{
    return (uint32_t)__builtin_popcountll(mask);
}
