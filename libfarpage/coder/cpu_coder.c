#include "coder/cpu_coder.h"

#include "base/units.h"

#include <immintrin.h>
#include <isa-l/erasure_code.h>
#include <string.h>

enum {
    /* Below its widest vector, ISA-L multiplies byte by byte. */
    VECTOR_BYTES = 64,
    /* ISA-L takes a length as an int. */
    PIECE_BYTES = 1 << 20,
};

__attribute__((target("avx"))) static void zero_upper_halves(void)
{
    _mm256_zeroupper();
}

void clear_wide_registers(void)
{
    if (__builtin_cpu_supports("avx"))
        zero_upper_halves();
}

static void multiply(const struct coding_matrix *matrix, uint8_t **chunks, size_t bytes)
{
    ec_encode_data((int)bytes, (int)matrix->source_count, (int)matrix->wanted_count, matrix->tables,
                   chunks, &chunks[matrix->source_count]);
}

static void multiply_padded(const struct coding_matrix *matrix, uint8_t **chunks, uint32_t width,
                            size_t bytes)
{
    uint8_t vectors[MAX_CODE_WIDTH][VECTOR_BYTES] = {0};
    uint8_t *padded[MAX_CODE_WIDTH];
    for (uint32_t i = 0; i < width; i++) {
        padded[i] = vectors[i];
        if (i < matrix->source_count)
            memcpy(vectors[i], chunks[i], bytes);
    }
    multiply(matrix, padded, VECTOR_BYTES);
    for (uint32_t i = matrix->source_count; i < width; i++)
        memcpy(chunks[i], vectors[i], bytes);
}

void cpu_coder_apply(const struct coding_matrix *matrix, struct batch batch)
{
    uint32_t width = matrix->source_count + matrix->wanted_count;
    uint8_t *chunks[MAX_CODE_WIDTH];
    for (size_t stripe = 0; stripe < batch.count; stripe++) {
        for (size_t offset = 0; offset < batch.chunk_bytes; offset += PIECE_BYTES) {
            for (uint32_t i = 0; i < width; i++)
                chunks[i] = batch.stripes[stripe] + matrix->chunks[i] * batch.chunk_bytes + offset;
            size_t bytes = min_u64(batch.chunk_bytes - offset, PIECE_BYTES);
            if (bytes < VECTOR_BYTES)
                multiply_padded(matrix, chunks, width, bytes);
            else
                multiply(matrix, chunks, bytes);
        }
    }
    clear_wide_registers();
}
