/* The GPU, with and without its copies. Not through coder.h, which would hide a failure. */
#include "backend.h"

#include "coder/gpu_coder.h"
#include "coder/gpu_slice.h"

int gpu_backend(const struct coding *coding, struct stopwatch *watch, struct error *error)
{
    struct gpu_coder *coder;
    int status = gpu_coder_open(&coder, error);
    if (status < 0)
        return status;
    while (status == 0 && stopwatch_wants_run(watch))
        status = gpu_coder_apply(coder, coding->matrix, coding->batch, error);
    gpu_coder_close(coder);
    return status;
}

/* The batch is one slice, which stays on the GPU. */
int kernel_backend(const struct coding *coding, struct stopwatch *watch, struct error *error)
{
    struct gpu_task task;
    gpu_task_prepare(&task, coding->matrix, coding->batch);
    size_t columns = coding->batch.count * coding->batch.chunk_bytes;
    size_t bytes = (coding->code.data + coding->code.parity) * gpu_plane_bytes(columns);
    const struct gpu_module *module;
    char name[GPU_NAME_BYTES];
    struct gpu_slice whole = {0};
    int status = gpu_module_load(&module, name, error);
    if (status == 0)
        status = gpu_slice_open(&whole, module, bytes, error);
    whole.columns = columns;
    if (status == 0)
        status = gpu_slice_upload(&whole, &task, error);
    while (status == 0 && stopwatch_wants_run(watch)) {
        status = gpu_slice_launch(&whole, &task, error);
        if (status == 0)
            status = module->wait(whole.stream, error);
    }
    if (status == 0)
        status = gpu_slice_download(&whole, &task, error);
    if (status == 0)
        status = gpu_slice_deliver(&whole, &task, error);
    gpu_slice_close(&whole);
    return status;
}
