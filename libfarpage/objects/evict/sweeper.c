#include "objects/evict/sweeper.h"

#include "objects/heap/heap.h"

#include <stdlib.h>

void sweeper_visit(struct sweeper *sweeper, uint32_t id, bool forced)
{
    struct objects *objects = &sweeper->packer.object_writer->heap->objects;
    if (!(atomic_load_explicit(&objects->entries[id], memory_order_relaxed) & ENTRY_LOCAL))
        return;
    uint64_t entry = object_lock(objects, id);
    if ((entry & ENTRY_LOCAL) && (entry & ENTRY_HOTTEST) && !forced) {
        entry -= ENTRY_WARM;
    } else if (entry & ENTRY_LOCAL) {
        entry = entry_with_kind(entry, ENTRY_LEAVING | (entry & ENTRY_DIRTY));
        sweeper->leaving[sweeper->leaving_count++] = id;
        sweeper->leaving_bytes += cell_cost(((struct cell *)entry_address(entry))->size);
    }
    object_unlock(objects, id, entry);
    if (sweeper->leaving_count == MOST_LEAVING)
        sweeper_flush(sweeper);
}

/* A copy that cannot be read back is no reason to let go of the object. */
static bool can_read(struct object_writer *object_writer, uint64_t backing)
{
    if ((backing & ENTRY_KIND) == ENTRY_PACKED)
        return writer_can_read(
            object_writer->writer,
            pack_at(&object_writer->heap->packs, backing_place(backing).pack)->slot);
    const struct extent *extent = entry_address(backing);
    for (uint64_t i = 0; (backing & ENTRY_KIND) == ENTRY_PAGED && i < pages_for(extent->size); i++)
        if (!writer_can_read(object_writer->writer, extent->slots[i]))
            return false;
    return backing != 0;
}

static bool write_pages(struct object_writer *object_writer, struct cell *cell)
{
    const struct extent *old =
        (cell->backing & ENTRY_KIND) == ENTRY_PAGED ? entry_address(cell->backing) : NULL;
    struct extent *extent = extent_create(object_writer->heap, cell->size);
    if (!extent) {
        object_writer->failure = out_of_memory(&object_writer->error);
        return false;
    }
    int status = 0;
    uint8_t padded[PAGE_BYTES];
    for (uint64_t i = 0; status == 0 && i < pages_for(cell->size); i++) {
        const uint8_t *page = cell->bytes + i * PAGE_BYTES;
        uint64_t rest = cell->size - i * PAGE_BYTES;
        if (rest < PAGE_BYTES)
            page = memcpy(memset(padded, 0, sizeof padded), page, rest);
        status = object_writer_put(object_writer, page, false, old ? old->slots[i] : NO_SLOT,
                                   &extent->slots[i]);
    }
    backing_release(object_writer->heap, status == 0 ? cell->backing : backing_in_extent(extent));
    if (status == 0) {
        cell->backing = backing_in_extent(extent);
        object_writer->heap->counters.objects_written++;
    }
    return status == 0;
}

/* False: the pack must be stored first. */
static bool send_off(struct sweeper *sweeper, uint32_t id)
{
    struct object_writer *object_writer = sweeper->packer.object_writer;
    struct objects *objects = &object_writer->heap->objects;
    uint64_t entry = object_lock(objects, id);
    struct cell *cell = entry_address(entry);
    bool is_done = true;
    bool is_stored =
        entry_is_leaving(entry) && !(entry & ENTRY_DIRTY) && can_read(object_writer, cell->backing);
    if (entry_is_leaving(entry) && !is_stored && !object_writer->failure) {
        if (cell->size > LARGEST_PACKED)
            is_stored = write_pages(object_writer, cell);
        else if ((is_done = packer_has_room(&sweeper->packer, cell->size)))
            packer_add(&sweeper->packer, id, entry, cell->bytes, (uint32_t)cell->size);
    }
    object_unlock(objects, id, is_stored ? (entry & ENTRY_GENERATION) | cell->backing : entry);
    if (is_stored) {
        object_writer_note_freed(object_writer, cell_cost(cell->size));
        free(cell);
    }
    return is_done;
}

void sweeper_flush(struct sweeper *sweeper)
{
    struct farpage_heap *heap = sweeper->packer.object_writer->heap;
    if (sweeper->leaving_count == 0)
        return;
    scopes_reclaim_leaving(heap);
    for (uint32_t i = 0; i < sweeper->leaving_count; i++)
        while (!send_off(sweeper, sweeper->leaving[i]))
            packer_flush(&sweeper->packer);
    packer_flush(&sweeper->packer);
    for (uint32_t i = 0; i < sweeper->leaving_count; i++)
        object_stay(&heap->objects, sweeper->leaving[i]);
    sweeper->leaving_count = 0;
    sweeper->leaving_bytes = 0;
    heap_budget_announce(&heap->budget);
}
