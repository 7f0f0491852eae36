#include "coder/gpu_coder.h"

#include "base/log.h"
#include "base/units.h"
#include "coder/gpu_slice.h"

#include <stdlib.h>

enum {
    /* Below this, a slice's calls into CUDA take longer than its copies. */
    LEAST_SLICE_BYTES = 256 << 10
};

struct gpu_coder {
    struct gpu_slice slices[GPU_STREAMS];
    struct gpu_task task;
};

int gpu_coder_open(struct gpu_coder **opened, struct error *error)
{
    const struct gpu_module *module;
    char name[GPU_NAME_BYTES];
    int status = gpu_module_load(&module, name, error);
    if (status < 0)
        return status;
    struct gpu_coder *coder = calloc(1, sizeof *coder);
    if (!coder)
        return out_of_memory(error);
    for (size_t i = 0; status == 0 && i < GPU_STREAMS; i++)
        status = gpu_slice_open(&coder->slices[i], module, GPU_STREAM_BYTES, error);
    if (status < 0) {
        gpu_coder_close(coder);
        return status;
    }
    log_line(LOG_DEBUG, "coding on %s", name);
    *opened = coder;
    return 0;
}

void gpu_coder_close(struct gpu_coder *coder)
{
    for (size_t i = 0; i < GPU_STREAMS; i++)
        gpu_slice_close(&coder->slices[i]);
    free(coder);
}

/* A batch that would fit one stream is still spread over all, or nothing would overlap. */
static size_t columns_per_slice(size_t columns, size_t planes)
{
    size_t most = GPU_STREAM_BYTES / planes / GPU_PLANE_ALIGNMENT * GPU_PLANE_ALIGNMENT;
    size_t share = max_u64((columns + GPU_STREAMS - 1) / GPU_STREAMS, LEAST_SLICE_BYTES / planes);
    return min_u64(gpu_plane_bytes(share), most);
}

static int start(struct gpu_slice *slice, struct gpu_task *task, struct error *error)
{
    int status = gpu_slice_upload(slice, task, error);
    if (status == 0)
        status = gpu_slice_launch(slice, task, error);
    return status < 0 ? status : gpu_slice_download(slice, task, error);
}

int gpu_coder_apply(struct gpu_coder *coder, const struct coding_matrix *matrix, struct batch batch,
                    struct error *error)
{
    gpu_task_prepare(&coder->task, matrix, batch);
    size_t columns = batch.count * batch.chunk_bytes;
    size_t step = columns_per_slice(columns, matrix->source_count + matrix->wanted_count);
    size_t count = (columns + step - 1) / step;
    size_t started = 0;
    size_t delivered = 0;
    int status = 0;
    while (status == 0 && delivered < count) {
        if (started < count && started - delivered < GPU_STREAMS) {
            struct gpu_slice *slice = &coder->slices[started % GPU_STREAMS];
            slice->first_column = started++ * step;
            slice->columns = min_u64(step, columns - slice->first_column);
            status = start(slice, &coder->task, error);
        } else {
            struct gpu_slice *slice = &coder->slices[delivered++ % GPU_STREAMS];
            status = gpu_slice_deliver(slice, &coder->task, error);
        }
    }
    return status;
}
