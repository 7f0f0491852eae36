#include "objects/heap/backing.h"

#include "objects/heap/heap.h"

#include <stdlib.h>

enum {
    PLACE_BITS = 12
};

static uint64_t extent_cost(uint64_t size)
{
    return sizeof(struct extent) + BLOCK_OVERHEAD +
           pages_for(size) * (sizeof(slot_id) + SLOT_OVERHEAD);
}

struct extent *extent_create(struct farpage_heap *heap, uint64_t size)
{
    struct extent *extent = calloc(1, sizeof *extent + pages_for(size) * sizeof(slot_id));
    if (!extent)
        return NULL;
    extent->references = 1;
    extent->size = size;
    allowance_force(&heap->allowance, extent_cost(size));
    return extent;
}

uint64_t home_in_pack(struct packed_place place)
{
    uint64_t payload =
        ((uint64_t)place.pack << PLACE_BITS | place.offset) << PLACE_BITS | place.size;
    return payload << ENTRY_PAYLOAD_SHIFT | ENTRY_PACKED;
}

uint64_t home_in_extent(const struct extent *extent)
{
    return (uintptr_t)extent | ENTRY_PAGED;
}

struct packed_place home_place(uint64_t home)
{
    uint64_t payload = entry_payload(home);
    return (struct packed_place){(uint32_t)(payload >> 2 * PLACE_BITS),
                                 (uint32_t)((payload >> PLACE_BITS) % PAGE_BYTES),
                                 (uint32_t)(payload % PAGE_BYTES)};
}

uint64_t home_size(uint64_t home)
{
    if ((home & ENTRY_KIND) == ENTRY_PAGED)
        return ((const struct extent *)entry_address(home))->size;
    return (home & ENTRY_KIND) == ENTRY_PACKED ? home_place(home).size : entry_payload(home);
}

void home_hold(struct farpage_heap *heap, uint64_t home)
{
    if ((home & ENTRY_KIND) == ENTRY_PACKED)
        pack_hold(&heap->packs, home_place(home));
    else if ((home & ENTRY_KIND) == ENTRY_PAGED)
        ((struct extent *)entry_address(home))->references++;
}

void home_release(struct farpage_heap *heap, uint64_t home)
{
    if ((home & ENTRY_KIND) == ENTRY_PACKED)
        pack_release(&heap->packs, home_place(home));
    struct extent *extent = entry_address(home);
    if ((home & ENTRY_KIND) != ENTRY_PAGED || --extent->references > 0)
        return;
    for (uint64_t i = 0; i < pages_for(extent->size); i++)
        store_release(heap->store, extent->slots[i]);
    allowance_give(&heap->allowance, extent_cost(extent->size));
    free(extent);
}
