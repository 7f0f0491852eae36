/* The GPU, with and without its copies. Not through coder.h, which would hide a failure. */
#include "backend.h"

#include "base/stop.h"
#include "coder/gpu_coder.h"
#include "coder/gpu_slice.h"

#include <stdlib.h>

struct on_gpu {
    struct matrix_cache *cache;
    struct gpu_task task;
    struct gpu_coder *coder; /* With copies. */
    struct gpu_slice whole;  /* Without: the batch as one slice, which stays on the GPU. */
};

static struct on_gpu *prepare(const struct coding *coding)
{
    struct on_gpu *gpu = must_have(calloc(1, sizeof *gpu));
    gpu->cache = must_have(matrix_cache_open(coding->code));
    gpu_task_prepare(&gpu->task, matrix_cache_find(gpu->cache, coding->sources, coding->wanted),
                     coding->batch);
    return gpu;
}

static void close_gpu(void *state)
{
    struct on_gpu *gpu = state;
    if (gpu->coder)
        gpu_coder_close(gpu->coder);
    gpu_slice_close(&gpu->whole);
    matrix_cache_close(gpu->cache);
    free(gpu);
}

static int finish_opening(struct on_gpu *gpu, int status, void **state)
{
    if (status < 0)
        close_gpu(gpu);
    else
        *state = gpu;
    return status;
}

static int open_with_copies(const struct coding *coding, void **state, struct error *error)
{
    struct on_gpu *gpu = prepare(coding);
    return finish_opening(gpu, gpu_coder_open(&gpu->coder, error), state);
}

static int run_with_copies(void *state, struct error *error)
{
    struct on_gpu *gpu = state;
    return gpu_coder_apply(gpu->coder, gpu->task.coding_matrix, gpu->task.batch, error);
}

const struct backend gpu_backend = {
    .open = open_with_copies,
    .run = run_with_copies,
    .close = close_gpu,
};

static int open_kernel(const struct coding *coding, void **state, struct error *error)
{
    struct on_gpu *gpu = prepare(coding);
    size_t columns = coding->batch.count * coding->batch.chunk_bytes;
    size_t bytes = (coding->code.data + coding->code.parity) * gpu_plane_bytes(columns);
    const struct gpu_module *module;
    char name[GPU_NAME_BYTES];
    int status = gpu_module_load(&module, name, error);
    if (status == 0)
        status = gpu_slice_open(&gpu->whole, module, bytes, error);
    gpu->whole.columns = columns;
    if (status == 0)
        status = gpu_slice_upload(&gpu->whole, &gpu->task, error);
    return finish_opening(gpu, status, state);
}

static int run_kernel(void *state, struct error *error)
{
    struct on_gpu *gpu = state;
    int status = gpu_slice_launch(&gpu->whole, &gpu->task, error);
    return status < 0 ? status : gpu->whole.module->wait(gpu->whole.stream, error);
}

static int fetch_from_gpu(void *state, struct error *error)
{
    struct on_gpu *gpu = state;
    int status = gpu_slice_download(&gpu->whole, &gpu->task, error);
    return status < 0 ? status : gpu_slice_deliver(&gpu->whole, &gpu->task, error);
}

const struct backend kernel_backend = {
    .open = open_kernel,
    .run = run_kernel,
    .fetch_result = fetch_from_gpu,
    .close = close_gpu,
};
