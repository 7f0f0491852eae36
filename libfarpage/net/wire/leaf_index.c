#include "net/wire/leaf_index.h"

struct leaf_span leaf_index_span(const struct leaf_index *index, uint32_t position)
{
    uint32_t start = position > 0 ? index->entries[position - 1].end : sizeof *index;
    uint32_t end = index->entries[position].end;
    bool is_sound = start >= sizeof *index && start < end && end <= PAGE_BYTES;
    return is_sound ? (struct leaf_span){start, end - start} : (struct leaf_span){0};
}

struct leaf_span leaf_index_find(const struct leaf_index *index, uint16_t fingerprint)
{
    for (uint32_t i = 0; i < index->count && i < LEAF_RECORDS; i++)
        if (index->entries[i].fingerprint == fingerprint)
            return leaf_index_span(index, i);
    return (struct leaf_span){0};
}
