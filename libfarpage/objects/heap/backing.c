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
    heap_budget_force(&heap->budget, extent_cost(size));
    return extent;
}

uint64_t backing_in_pack(struct packed_place place)
{
    uint64_t payload =
        ((uint64_t)place.pack << PLACE_BITS | place.offset) << PLACE_BITS | place.size;
    return payload << ENTRY_PAYLOAD_SHIFT | ENTRY_PACKED;
}

uint64_t backing_in_extent(const struct extent *extent)
{
    return (uintptr_t)extent | ENTRY_PAGED;
}

struct packed_place backing_place(uint64_t backing)
{
    uint64_t payload = entry_payload(backing);
    return (struct packed_place){(uint32_t)(payload >> 2 * PLACE_BITS),
                                 (uint32_t)((payload >> PLACE_BITS) % PAGE_BYTES),
                                 (uint32_t)(payload % PAGE_BYTES)};
}

uint64_t backing_size(uint64_t backing)
{
    if ((backing & ENTRY_KIND) == ENTRY_PAGED)
        return ((const struct extent *)entry_address(backing))->size;
    return (backing & ENTRY_KIND) == ENTRY_PACKED ? backing_place(backing).size
                                                  : entry_payload(backing);
}

void backing_hold(struct farpage_heap *heap, uint64_t backing)
{
    if ((backing & ENTRY_KIND) == ENTRY_PACKED)
        pack_hold(&heap->packs, backing_place(backing));
    else if ((backing & ENTRY_KIND) == ENTRY_PAGED)
        ((struct extent *)entry_address(backing))->references++;
}

void backing_release(struct farpage_heap *heap, uint64_t backing)
{
    if ((backing & ENTRY_KIND) == ENTRY_PACKED)
        pack_release(&heap->packs, backing_place(backing));
    struct extent *extent = entry_address(backing);
    if ((backing & ENTRY_KIND) != ENTRY_PAGED || --extent->references > 0)
        return;
    for (uint64_t i = 0; i < pages_for(extent->size); i++)
        store_release(heap->store, extent->slots[i]);
    heap_budget_give(&heap->budget, extent_cost(extent->size));
    free(extent);
}
