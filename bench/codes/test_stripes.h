#pragma once

#include "coder/coder.h"

#include <stdbool.h>

/* Stripes to work on, and a copy of them as the CPU coder encodes them. */
struct specimen {
    struct batch batch;
    size_t stripe_bytes;
    uint8_t *memory;
    uint8_t *expected;
    uint8_t **stripes;
};

/* Close it either way. */
int specimen_open(struct specimen *specimen, struct code code, size_t count, size_t chunk_bytes,
                  struct error *error);
void specimen_close(struct specimen *specimen);

/* `chunks` is a mask that applies to every stripe. */
void specimen_erase(struct specimen *specimen, uint32_t chunks);
bool specimen_is_right(const struct specimen *specimen, uint32_t chunks);
