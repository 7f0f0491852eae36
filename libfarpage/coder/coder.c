#include "coder/coder.h"

#include "base/clock.h"
#include "base/log.h"
#include "coder/chooser.h"
#include "coder/cpu_coder.h"
#include "coder/gpu_coder.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

struct coder {
    struct code code;
    enum coder_choice choice; /* CODER_CPU, for good, once the GPU has failed. */
    struct matrix_cache *coding_matrices;
    struct gpu_coder *gpu; /* NULL until it is needed. */
    struct chooser chooser;
};

/* A process may have many coders, and they share the GPU. */
static atomic_flag has_warned = ATOMIC_FLAG_INIT;

static void give_up_gpu(struct coder *coder, int status, const struct error *error)
{
    bool is_expected = coder->choice == CODER_AUTO && status == -ENODEV;
    if (!is_expected && !atomic_flag_test_and_set(&has_warned))
        log_line(LOG_WARN, "coding on the CPU instead of the GPU: %s", error->text);
    if (coder->gpu)
        gpu_coder_close(coder->gpu);
    coder->gpu = NULL;
    coder->choice = CODER_CPU;
}

static void open_gpu(struct coder *coder)
{
    struct error error;
    int status = gpu_coder_open(&coder->gpu, &error);
    if (status < 0)
        give_up_gpu(coder, status, &error);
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
    coder->choice = choice;
    if (choice == CODER_CUDA && code.parity > 0)
        open_gpu(coder);
    *opened = coder;
    return 0;
}

void coder_close(struct coder *coder)
{
    if (!coder)
        return;
    if (coder->gpu)
        gpu_coder_close(coder->gpu);
    matrix_cache_close(coder->coding_matrices);
    free(coder);
}

static void apply_on(struct coder *coder, enum processor processor,
                     const struct coding_matrix *coding_matrix, struct batch batch)
{
    if (processor == ON_GPU && coder->gpu) {
        struct error error;
        int status = gpu_coder_apply(coder->gpu, coding_matrix, batch, &error);
        if (status == 0)
            return;
        give_up_gpu(coder, status, &error);
    }
    cpu_coder_apply(coding_matrix, batch);
}

static void apply_on_faster(struct coder *coder, const struct coding_matrix *coding_matrix,
                            struct batch batch)
{
    uint64_t data_bytes = batch.count * batch.chunk_bytes * coding_matrix->source_count;
    struct contest *contest =
        chooser_find_contest(&coder->chooser, data_bytes, coding_matrix->wanted_count);
    if (!contest) {
        cpu_coder_apply(coding_matrix, batch);
        return;
    }
    enum processor processor = contest_pick(contest);
    if (processor == ON_GPU && !coder->gpu)
        open_gpu(coder);
    uint64_t start = clock_now();
    apply_on(coder, processor, coding_matrix, batch);
    contest_record(contest, processor, data_bytes, clock_now() - start);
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
    const struct coding_matrix *coding_matrix =
        matrix_cache_find(coder->coding_matrices, sources, wanted);
    if (coder->choice == CODER_AUTO)
        apply_on_faster(coder, coding_matrix, batch);
    else
        apply_on(coder, coder->choice == CODER_CUDA ? ON_GPU : ON_CPU, coding_matrix, batch);
}
