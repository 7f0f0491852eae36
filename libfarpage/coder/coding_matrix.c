#include "coder/coding_matrix.h"

#include <assert.h>
#include <isa-l/erasure_code.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A dead server holds a different chunk of each stripe, and each needs its own matrix. */
    KEPT_CODING_MATRICES = 2 * MAX_CODE_WIDTH,
    TABLE_BYTES_PER_COEFFICIENT = 32,
    MATRIX_BYTES = MAX_CODE_WIDTH * MAX_CODE_WIDTH,
};

struct matrix_cache {
    struct code code;
    uint8_t generator[MATRIX_BYTES];         /* Row i gives chunk i from the data. */
    uint64_t patterns[KEPT_CODING_MATRICES]; /* 0 where there is no matrix yet. */
    struct coding_matrix coding_matrices[KEPT_CODING_MATRICES];
    size_t oldest;
    _Alignas(64) uint8_t storage[]; /* All the tables, then all the coefficients. */
};

struct matrix_cache *matrix_cache_open(struct code code)
{
    size_t coefficients = (size_t)code.data * code.parity;
    size_t table_bytes = coefficients * TABLE_BYTES_PER_COEFFICIENT;
    struct matrix_cache *cache =
        aligned_alloc(64, sizeof *cache + KEPT_CODING_MATRICES * (table_bytes + coefficients));
    if (!cache)
        return NULL;
    *cache = (struct matrix_cache){.code = code};
    /* Any K rows of a Cauchy matrix can be inverted. Those of a Vandermonde matrix cannot. */
    gf_gen_cauchy1_matrix(cache->generator, (int)(code.data + code.parity), (int)code.data);
    for (size_t i = 0; i < KEPT_CODING_MATRICES; i++) {
        cache->coding_matrices[i].tables = cache->storage + i * table_bytes;
        cache->coding_matrices[i].coefficients =
            cache->storage + KEPT_CODING_MATRICES * table_bytes + i * coefficients;
    }
    return cache;
}

static uint32_t list_chunks(uint32_t mask, uint8_t *chunks)
{
    uint32_t count = 0;
    for (; mask; mask &= mask - 1)
        chunks[count++] = (uint8_t)__builtin_ctz(mask);
    return count;
}

/* The sources' rows, inverted, give the data. The wanted rows times that give the coefficients. */
static void work_out(const struct matrix_cache *cache, struct coding_matrix *matrix)
{
    size_t k = matrix->source_count;
    size_t rows = matrix->wanted_count;
    uint8_t picked[MATRIX_BYTES];
    for (size_t i = 0; i < k + rows; i++)
        memcpy(&picked[i * k], &cache->generator[matrix->chunks[i] * k], k);

    uint8_t inverse[MATRIX_BYTES];
    if (gf_invert_matrix(picked, inverse, (int)k) != 0)
        abort();

    uint8_t *inverse_rows[MAX_CODE_WIDTH];
    uint8_t *product_rows[MAX_CODE_WIDTH];
    for (size_t i = 0; i < k; i++)
        inverse_rows[i] = &inverse[i * k];
    for (size_t i = 0; i < rows; i++)
        product_rows[i] = &matrix->coefficients[i * k];
    ec_init_tables((int)k, (int)rows, &picked[k * k], matrix->tables);
    ec_encode_data((int)k, (int)k, (int)rows, matrix->tables, inverse_rows, product_rows);

    ec_init_tables((int)k, (int)rows, matrix->coefficients, matrix->tables);
}

const struct coding_matrix *matrix_cache_find(struct matrix_cache *cache, uint32_t sources,
                                              uint32_t wanted)
{
    uint64_t pattern = (uint64_t)sources << 32 | wanted;
    for (size_t i = 0; i < KEPT_CODING_MATRICES; i++)
        if (cache->patterns[i] == pattern)
            return &cache->coding_matrices[i];

    assert((uint32_t)__builtin_popcount(sources) == cache->code.data);
    assert((wanted & sources) == 0);
    assert((wanted | sources) <= chunk_mask(0, cache->code.data + cache->code.parity));
    struct coding_matrix *matrix = &cache->coding_matrices[cache->oldest];
    cache->patterns[cache->oldest] = pattern;
    cache->oldest = (cache->oldest + 1) % KEPT_CODING_MATRICES;
    matrix->source_count = list_chunks(sources, matrix->chunks);
    matrix->wanted_count = list_chunks(wanted, &matrix->chunks[matrix->source_count]);
    work_out(cache, matrix);
    return matrix;
}
