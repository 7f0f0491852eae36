#pragma once

#include "base/error.h"
#include "settings/settings.h"

#include <stddef.h>
#include <stdint.h>

enum {
    MAX_CODE_WIDTH = 32
};

/* A Reed-Solomon code, on the CPU or a GPU. One thread at a time uses it. */
struct coder;

/* Stripes of one shape. In each, the data chunks and then the parities lie back to back. */
struct batch {
    uint8_t *const *stripes;
    size_t count;
    size_t chunk_bytes; /* Any length, at any alignment. */
};

/* A GPU that is missing or fails, now or later, gives one warning, and the CPU takes over. */
int coder_open(struct code code, enum coder_choice choice, struct coder **coder,
               struct error *error);
void coder_close(struct coder *coder);

/* Fills in the parities. On the CPU, neither this nor decoding allocates. */
void coder_encode(struct coder *coder, struct batch batch);

/* Fills in the `wanted` chunks from exactly K others. Both are masks, with bit 0 for chunk 0. */
void coder_decode(struct coder *coder, struct batch batch, uint32_t sources, uint32_t wanted);
