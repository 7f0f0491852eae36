#include "coder/coder.h"

#include "base/log.h"
#include "coder/cpu_coder.h"
#include "coder/gpu_coder.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

struct coder {
    struct code code;
    struct matrix_cache *coding_matrices;
    struct gpu_coder *gpu; /* NULL unless it was asked for, and for good once it has failed. */
};

/* A process may have many coders, and they share the GPU. */
static atomic_flag has_warned = ATOMIC_FLAG_INIT;

static void give_up_gpu(struct coder *coder, const struct error *error)
{
    if (!atomic_flag_test_and_set(&has_warned))
        log_line(LOG_WARN, "coding on the CPU instead of the GPU: %s", error->text);
    if (coder->gpu)
        gpu_coder_close(coder->gpu);
    coder->gpu = NULL;
}

int coder_open(struct code code, enum coder_choice choice, struct coder **opened,
               struct error *error)
{
    if (code.data == 0 || (uint64_t)code.data + code.parity > MAX_CODE_WIDTH)
        return error_set(error, -EINVAL,
                         "%u+%u is no code: K must be at least 1, and K+M at most %d", code.data,
                         code.parity, MAX_CODE_WIDTH);
    struct coder *coder = calloc(1, sizeof *coder);
    if (coder)
        coder->coding_matrices = matrix_cache_open(code);
    if (!coder || !coder->coding_matrices) {
        free(coder);
        return out_of_memory(error);
    }
    coder->code = code;
    /* `auto` is the CPU, which codes a stripe too quickly to repay CUDA's memory. */
    struct error cause;
    if (choice == CODER_CUDA && code.parity > 0 && gpu_coder_open(&coder->gpu, &cause) < 0)
        give_up_gpu(coder, &cause);
    *opened = coder;
    return 0;
}

void coder_close(struct coder *coder)
{
    if (!coder)
        return;
    if (coder->gpu)
        gpu_coder_close(coder->gpu);
    free(coder->coding_matrices);
    free(coder);
}

void coder_encode(struct coder *coder, struct batch batch)
{
    struct code code = coder->code;
    coder_decode(coder, batch, chunk_mask(0, code.data), chunk_mask(code.data, code.parity));
}

void coder_decode(struct coder *coder, struct batch batch, uint32_t sources, uint32_t wanted)
{
    wanted &= ~sources;
    if (wanted == 0)
        return;
    const struct coding_matrix *matrix = matrix_cache_find(coder->coding_matrices, sources, wanted);
    if (coder->gpu) {
        struct error error;
        if (gpu_coder_apply(coder->gpu, matrix, batch, &error) == 0)
            return;
        give_up_gpu(coder, &error);
    }
    cpu_coder_apply(matrix, batch);
}
