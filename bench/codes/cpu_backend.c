/* The CPU coder, and the bare call into ISA-L that it is held against. */
#include "backend.h"

#include "coder/cpu_coder.h"

#include <isa-l/erasure_code.h>
#include <stdlib.h>

int bare_backend(const struct coding *coding, struct stopwatch *watch, struct error *error)
{
    const struct coding_matrix *matrix = coding->matrix;
    struct batch batch = coding->batch;
    /* For each stripe, in the matrix's order. */
    uint8_t *(*chunks)[MAX_CODE_WIDTH] = calloc(batch.count, sizeof *chunks);
    if (!chunks)
        return out_of_memory(error);
    for (size_t stripe = 0; stripe < batch.count; stripe++)
        for (uint32_t i = 0; i < matrix->source_count + matrix->wanted_count; i++)
            chunks[stripe][i] = batch.stripes[stripe] + matrix->chunks[i] * batch.chunk_bytes;
    while (stopwatch_wants_run(watch)) {
        for (size_t i = 0; i < batch.count; i++)
            ec_encode_data((int)batch.chunk_bytes, (int)matrix->source_count,
                           (int)matrix->wanted_count, matrix->tables, chunks[i],
                           &chunks[i][matrix->source_count]);
        clear_wide_registers();
    }
    free(chunks);
    return 0;
}

/* A stripe to a call, as the store does it, so that the cost of a call counts. */
int cpu_backend(const struct coding *coding, struct stopwatch *watch, struct error *error)
{
    struct coder *coder;
    int status = coder_open(coding->code, CODER_CPU, &coder, error);
    if (status < 0)
        return status;
    bool is_encoding = coding->sources == chunk_mask(0, coding->code.data);
    while (stopwatch_wants_run(watch)) {
        for (size_t i = 0; i < coding->batch.count; i++) {
            struct batch stripe = {&coding->batch.stripes[i], 1, coding->batch.chunk_bytes};
            if (is_encoding)
                coder_encode(coder, stripe);
            else
                coder_decode(coder, stripe, coding->sources, coding->wanted);
        }
    }
    coder_close(coder);
    return 0;
}
