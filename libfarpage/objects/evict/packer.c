#include "objects/evict/packer.h"

#include "objects/heap/heap.h"

#include <stdlib.h>

#define TOLERATED_GAP_BYTES MIB

enum {
    PACKS_EMPTIED = 32,
    /* Packs are compacted until they are half full on average, so some are always this sparse. */
    SPARSE_BYTES = PAGE_BYTES / 2,
};

bool packer_has_room(const struct packer *packer, uint64_t size)
{
    return packer->filled + size + PACK_OVERHEAD <= PAGE_BYTES;
}

void packer_add(struct packer *packer, uint32_t id, uint64_t entry, const uint8_t *bytes,
                uint32_t size)
{
    if (packer->count == 0)
        packer->serial = ++packer->object_writer->serial;
    struct pack_label label = {id, (uint16_t)size};
    uint32_t offset = packer->filled + (uint32_t)sizeof label;
    memcpy(packer->page + packer->filled, &label, sizeof label);
    seal(packer->object_writer->fetcher->cipher, seal_nonce(packer->serial, offset), bytes, size,
         packer->page + offset);
    packer->members[packer->count++] = (struct member){id, entry, {0, offset, size}};
    packer->filled += size + PACK_OVERHEAD;
}

/* Only the evacuator makes an entry leaving or packed, so an unchanged one has not been used. */
static void move_in(struct object_writer *object_writer, const struct member *member)
{
    struct farpage_heap *heap = object_writer->heap;
    uint64_t entry = object_lock(&heap->objects, member->id);
    if (entry != member->entry) {
        object_unlock(&heap->objects, member->id, entry);
        pack_release(&heap->packs, member->place);
        return;
    }
    object_unlock(&heap->objects, member->id,
                  (entry & ENTRY_GENERATION) | backing_in_pack(member->place));
    if (entry_has_cell(entry)) {
        struct cell *cell = entry_address(entry);
        backing_release(heap, cell->backing);
        object_writer_note_freed(object_writer, cell_cost(cell->size));
        free(cell);
        heap->counters.objects_written++;
    } else {
        backing_release(heap, entry & ~ENTRY_GENERATION);
        heap->counters.objects_compacted++;
    }
}

static uint32_t store_pack(struct packer *packer)
{
    struct object_writer *object_writer = packer->object_writer;
    struct packs *packs = &object_writer->heap->packs;
    slot_id slot;
    memset(packer->page + packer->filled, 0, PAGE_BYTES - packer->filled);
    if (object_writer_put(object_writer, packer->page, true, NO_SLOT, &slot) < 0)
        return 0;
    uint32_t known = packs->array.last;
    uint32_t pack = pack_create(packs, packer->serial, slot, packer->filled);
    if (pack > known)
        heap_budget_force(&object_writer->heap->budget, sizeof(struct pack) + SLOT_OVERHEAD);
    if (!pack) {
        store_release(object_writer->heap->store, slot);
        object_writer->failure = out_of_memory(&object_writer->error);
    }
    return pack;
}

void packer_flush(struct packer *packer)
{
    uint32_t pack = packer->count > 0 ? store_pack(packer) : 0;
    for (uint32_t i = 0; pack && i < packer->count; i++) {
        packer->members[i].place.pack = pack;
        move_in(packer->object_writer, &packer->members[i]);
    }
    packer->count = packer->filled = 0;
}

static void repack(struct packer *packer, uint32_t id, struct packed_place place,
                   const uint8_t *page)
{
    struct farpage_heap *heap = packer->object_writer->heap;
    uint64_t backing = backing_in_pack(place);
    uint64_t entry = object_lock(&heap->objects, id);
    /* A local one is written when it next leaves. */
    struct cell *cell = entry_address(entry);
    if (entry_has_cell(entry) && cell->backing == backing) {
        cell->backing = 0;
        backing_release(heap, backing);
    }
    object_unlock(&heap->objects, id, entry);

    uint8_t bytes[LARGEST_PACKED];
    uint64_t nonce = seal_nonce(pack_at(&heap->packs, place.pack)->serial, place.offset);
    if ((entry & ~ENTRY_GENERATION) != backing ||
        !unseal(packer->object_writer->fetcher->cipher, nonce, page + place.offset, place.size,
                bytes))
        return;
    if (!packer_has_room(packer, place.size))
        packer_flush(packer);
    packer_add(packer, id, entry, bytes, place.size);
}

static bool empty_pack(struct packer *packer, uint32_t pack)
{
    struct object_writer *object_writer = packer->object_writer;
    uint8_t page[PAGE_BYTES];
    struct error ignored;
    struct fetch_request request = {pack_at(&object_writer->heap->packs, pack)->slot, 0, PAGE_BYTES,
                                    page};
    if (!writer_can_read(object_writer->writer, request.slot) ||
        fetch_context_read(object_writer->fetcher, FETCH_PAGES, &request, 1, &ignored) < 0)
        return false;
    struct pack_label label;
    for (uint32_t at = 0; at + PACK_OVERHEAD <= PAGE_BYTES; at += label.size + PACK_OVERHEAD) {
        memcpy(&label, page + at, sizeof label);
        if (label.id == 0)
            break;
        repack(packer, label.id,
               (struct packed_place){pack, at + (uint32_t)sizeof label, label.size}, page);
    }
    return true;
}

static bool has_too_many_gaps(const struct packs *packs)
{
    return packs->count * SPARSE_BYTES > packs->held_bytes + TOLERATED_GAP_BYTES;
}

bool packer_compact(struct packer *packer)
{
    struct farpage_heap *heap = packer->object_writer->heap;
    struct packs *packs = &heap->packs;
    packs_free_dead(packs, heap->store);
    if (!has_too_many_gaps(packs) || packer->object_writer->failure)
        return false;

    uint64_t before = packs->count;
    uint32_t emptied = 0;
    for (uint32_t looked = 0; looked < packs->array.last && emptied < PACKS_EMPTIED; looked++) {
        packer->compaction_cursor = packer->compaction_cursor % packs->array.last + 1;
        uint32_t held = pack_at(packs, packer->compaction_cursor)->held_bytes;
        if (held > 0 && held < SPARSE_BYTES)
            emptied += empty_pack(packer, packer->compaction_cursor);
    }
    packer_flush(packer);
    packs_free_dead(packs, heap->store);
    return packs->count < before;
}
