#include "store/stripe/stable_array.h"

#include <errno.h>
#include <stdlib.h>

enum {
    BLOCK_COUNT = 1 << (32 - STABLE_BLOCK_BITS)
};

int stable_array_init(struct stable_array *array, size_t item_bytes)
{
    *array = (struct stable_array){.item_bytes = item_bytes};
    array->blocks = calloc(BLOCK_COUNT, sizeof *array->blocks);
    return array->blocks ? 0 : -ENOMEM;
}

void stable_array_destroy(struct stable_array *array)
{
    for (uint32_t i = 0; array->blocks && i <= array->last >> STABLE_BLOCK_BITS; i++)
        free(array->blocks[i]);
    free(array->blocks);
}

uint32_t stable_array_append(struct stable_array *array)
{
    if (array->last == UINT32_MAX)
        return 0;
    uint8_t **block = &array->blocks[(array->last + 1) >> STABLE_BLOCK_BITS];
    if (!*block)
        *block = calloc(1U << STABLE_BLOCK_BITS, array->item_bytes);
    return *block ? ++array->last : 0;
}
