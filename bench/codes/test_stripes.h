#pragma once

#include "coder/coder.h"

#include <stdbool.h>

/* Stripes to work on, and a copy of them as the CPU coder encodes them. */
struct test_stripes {
    struct batch batch;
    size_t stripe_bytes;
    uint8_t *memory;
    uint8_t *expected;
    uint8_t **stripes;
};

/* Close it either way. */
int test_stripes_open(struct test_stripes *data, struct code code, size_t count, size_t chunk_bytes,
                      struct error *error);
void test_stripes_close(struct test_stripes *data);

/* `chunks` is a mask that applies to every stripe. */
void test_stripes_erase(struct test_stripes *data, uint32_t chunks);
bool test_stripes_are_right(const struct test_stripes *data, uint32_t chunks);
