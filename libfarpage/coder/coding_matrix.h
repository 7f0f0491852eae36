#pragma once

#include "coder/coder.h"

/*
 * How to compute some chunks of a stripe from K others. Encoding is the matrix for the parities
 * from the data.
 */
struct coding_matrix {
    uint32_t source_count;
    uint32_t wanted_count;
    uint8_t chunks[MAX_CODE_WIDTH]; /* Places in the stripe: the sources, then the wanted. */
    uint8_t *coefficients;          /* A row for each wanted chunk, a column for each source. */
    uint8_t *tables;                /* The same, as ec_encode_data() takes them. */
};

/* The matrices of one code that were used lately. */
struct matrix_cache;

/* NULL without memory. The caller frees it. */
struct matrix_cache *matrix_cache_open(struct code code);

/* `wanted` is not empty and has none of the K `sources`. The result lasts until the next call. */
const struct coding_matrix *matrix_cache_find(struct matrix_cache *cache, uint32_t sources,
                                              uint32_t wanted);

static inline uint32_t chunk_mask(uint32_t first, uint32_t count)
{
    return (uint32_t)(((UINT64_C(1) << count) - 1) << first);
}
