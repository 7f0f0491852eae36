#pragma once

#include "coder/coder.h"

#include <stdbool.h>

/* Fill in the `wanted` chunks of every stripe. To encode, they are the parities. */
struct coding {
    struct code code;
    bool is_raid6;
    struct batch batch;
    uint32_t sources;
    uint32_t wanted;
};

/* One way to do that. Only run() is timed. The coding outlives the state. */
struct backend {
    bool has_own_parities;
    int (*open)(const struct coding *coding, void **state, struct error *error);
    int (*run)(void *state, struct error *error);
    int (*fetch_result)(void *state, struct error *error); /* NULL if run() leaves it in place. */
    void (*close)(void *state);
};

extern const struct backend jerasure_backend;
extern const struct backend bare_backend;
extern const struct backend cpu_backend;
extern const struct backend gpu_backend;
extern const struct backend kernel_backend;
