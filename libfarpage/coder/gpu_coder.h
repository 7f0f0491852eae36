#pragma once

#include "coder/coding_matrix.h"

/* Sends a batch through several streams in turn, so that copies overlap with kernels. */
struct gpu_coder;

enum {
    GPU_STREAMS = 4,
    GPU_STREAM_BYTES = 2 << 20,
};

/* -ENODEV without the module, a driver or a GPU. */
int gpu_coder_open(struct gpu_coder **coder, struct error *error);
void gpu_coder_close(struct gpu_coder *coder);

/* After a failure the sources are intact, the wanted chunks unfinished, and it must be closed. */
int gpu_coder_apply(struct gpu_coder *coder, const struct coding_matrix *matrix, struct batch batch,
                    struct error *error);
