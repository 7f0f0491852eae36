/* The CPU coder, and the bare call into ISA-L that it is held against. */
#include "backend.h"

#include "base/stop.h"
#include "coder/cpu_coder.h"

#include <isa-l/erasure_code.h>
#include <stdlib.h>

struct bare {
    const struct coding *coding;
    struct matrix_cache *cache;
    const struct coding_matrix *coding_matrix;
    uint8_t *chunks[][MAX_CODE_WIDTH]; /* For each stripe, in the matrix's order. */
};

static int open_bare(const struct coding *coding, void **state, struct error *error)
{
    (void)error;
    struct batch batch = coding->batch;
    struct bare *bare = must_have(calloc(1, sizeof *bare + batch.count * sizeof *bare->chunks));
    bare->coding = coding;
    bare->cache = must_have(matrix_cache_open(coding->code));
    bare->coding_matrix = matrix_cache_find(bare->cache, coding->sources, coding->wanted);
    for (size_t stripe = 0; stripe < batch.count; stripe++)
        for (uint32_t i = 0;
             i < bare->coding_matrix->source_count + bare->coding_matrix->wanted_count; i++)
            bare->chunks[stripe][i] =
                batch.stripes[stripe] + bare->coding_matrix->chunks[i] * batch.chunk_bytes;
    *state = bare;
    return 0;
}

static int run_bare(void *state, struct error *error)
{
    (void)error;
    struct bare *bare = state;
    const struct coding_matrix *matrix = bare->coding_matrix;
    for (size_t i = 0; i < bare->coding->batch.count; i++)
        ec_encode_data((int)bare->coding->batch.chunk_bytes, (int)matrix->source_count,
                       (int)matrix->wanted_count, matrix->tables, bare->chunks[i],
                       &bare->chunks[i][matrix->source_count]);
    clear_wide_registers();
    return 0;
}

static void close_bare(void *state)
{
    struct bare *bare = state;
    matrix_cache_close(bare->cache);
    free(bare);
}

const struct backend bare_backend = {.open = open_bare, .run = run_bare, .close = close_bare};

struct on_cpu {
    const struct coding *coding;
    struct coder *coder;
};

static int open_cpu(const struct coding *coding, void **state, struct error *error)
{
    struct coder *coder;
    int status = coder_open(coding->code, CODER_CPU, &coder, error);
    if (status < 0)
        return status;
    struct on_cpu *cpu = must_have(malloc(sizeof *cpu));
    *cpu = (struct on_cpu){coding, coder};
    *state = cpu;
    return 0;
}

/* A stripe to a call, as the store does it, so that the cost of a call counts. */
static int run_cpu(void *state, struct error *error)
{
    (void)error;
    struct on_cpu *cpu = state;
    const struct coding *coding = cpu->coding;
    bool is_encoding = coding->sources == chunk_mask(0, coding->code.data);
    for (size_t i = 0; i < coding->batch.count; i++) {
        struct batch stripe = {&coding->batch.stripes[i], 1, coding->batch.chunk_bytes};
        if (is_encoding)
            coder_encode(cpu->coder, stripe);
        else
            coder_decode(cpu->coder, stripe, coding->sources, coding->wanted);
    }
    return 0;
}

static void close_cpu(void *state)
{
    struct on_cpu *cpu = state;
    coder_close(cpu->coder);
    free(cpu);
}

const struct backend cpu_backend = {.open = open_cpu, .run = run_cpu, .close = close_cpu};
