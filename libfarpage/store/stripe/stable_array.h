#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    STABLE_BLOCK_BITS = 14
};

/* An array that one thread grows while others use it: its items never move. Index 0 is unused. */
struct stable_array {
    size_t item_bytes;
    uint32_t last;
    uint8_t **blocks;
};

int stable_array_init(struct stable_array *array, size_t item_bytes);
void stable_array_destroy(struct stable_array *array);

/* Adds a zeroed item and returns its index, or 0 if there is no memory. */
uint32_t stable_array_append(struct stable_array *array);

static inline void *stable_array_at(const struct stable_array *array, uint32_t index)
{
    size_t within = index & ((1U << STABLE_BLOCK_BITS) - 1);
    return array->blocks[index >> STABLE_BLOCK_BITS] + within * array->item_bytes;
}
