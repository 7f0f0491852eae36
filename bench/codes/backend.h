#pragma once

#include "base/clock.h"
#include "coder/coding_matrix.h"

#include <stdbool.h>

/* Fill in the `wanted` chunks of every stripe. To encode, they are the parities. */
struct coding {
    struct code code;
    bool is_raid6;
    struct batch batch;
    uint32_t sources;
    uint32_t wanted;
    const struct coding_matrix *matrix;
};

struct stopwatch {
    uint64_t duration;
    uint64_t runs; /* So far begun. The first builds tables and loads kernels, and is not timed. */
    uint64_t start;
    uint64_t elapsed;
};

static inline bool stopwatch_wants_run(struct stopwatch *watch)
{
    uint64_t now = clock_now();
    if (watch->runs <= 1)
        watch->start = now;
    watch->elapsed = now - watch->start;
    watch->runs += watch->elapsed < watch->duration;
    return watch->elapsed < watch->duration;
}

/* One way to do a coding, over and over for as long as the stopwatch wants. */
typedef int backend(const struct coding *coding, struct stopwatch *watch, struct error *error);

backend jerasure_backend, bare_backend, cpu_backend, gpu_backend, kernel_backend;
