#pragma once

#include "coder/coding_matrix.h"
#include "coder/gpu_module.h"

/*
 * A part of a batch on its way through one stream. A code works on each column of bytes alone, so
 * the chunks of all stripes are joined into planes, and a slice is any run of their columns. The
 * kernel thus never sees a stripe, an odd length or an odd address.
 */

enum {
    /* Planes start where a warp's reads take the fewest transactions. */
    GPU_PLANE_ALIGNMENT = 512,
    GPU_MAX_PASSES = (MAX_CODE_WIDTH + KERNEL_MAX_ROWS - 1) / KERNEL_MAX_ROWS,
};

/* A batch, and its matrix in the kernel's form. */
struct gpu_task {
    const struct coding_matrix *coding_matrix;
    struct batch batch;
    struct kernel_pass passes[GPU_MAX_PASSES];
    uint32_t pass_count;
};

struct gpu_slice {
    const struct gpu_module *module;
    struct gpu_stream *stream;
    uint8_t *pinned;
    size_t first_column;
    size_t columns;
};

void gpu_task_prepare(struct gpu_task *task, const struct coding_matrix *matrix,
                      struct batch batch);

/* How long a plane of that many columns is. */
size_t gpu_plane_bytes(size_t columns);

int gpu_slice_open(struct gpu_slice *slice, const struct gpu_module *module, size_t bytes,
                   struct error *error);
void gpu_slice_close(struct gpu_slice *slice);

/* The steps, in order. Only the last waits, and it writes to the batch only if all went well. */
int gpu_slice_upload(struct gpu_slice *slice, const struct gpu_task *task, struct error *error);
int gpu_slice_launch(struct gpu_slice *slice, struct gpu_task *task, struct error *error);
int gpu_slice_download(struct gpu_slice *slice, const struct gpu_task *task, struct error *error);
int gpu_slice_deliver(struct gpu_slice *slice, const struct gpu_task *task, struct error *error);
