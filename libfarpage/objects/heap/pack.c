#include "objects/heap/pack.h"

uint32_t pack_create(struct packs *packs, uint64_t serial, slot_id slot, uint32_t held_bytes)
{
    uint32_t id = packs->free;
    if (id)
        packs->free = pack_at(packs, id)->next;
    else if (packs->array.last + 1 < MOST_PACKS)
        id = stable_array_append(&packs->array);
    if (!id)
        return 0;
    struct pack *pack = pack_at(packs, id);
    pack->serial = serial;
    pack->slot = slot;
    pack->held_bytes = held_bytes;
    packs->held_bytes += held_bytes;
    packs->count++;
    return id;
}

void pack_hold(struct packs *packs, struct packed_place place)
{
    pack_at(packs, place.pack)->held_bytes += place.size + PACK_OVERHEAD;
    packs->held_bytes += place.size + PACK_OVERHEAD;
}

void pack_release(struct packs *packs, struct packed_place place)
{
    struct pack *pack = pack_at(packs, place.pack);
    uint32_t bytes = place.size + PACK_OVERHEAD;
    packs->held_bytes -= bytes;
    if (atomic_fetch_sub(&pack->held_bytes, bytes) > bytes)
        return;
    uint32_t top = packs->dead;
    do
        pack->next = top;
    while (!atomic_compare_exchange_weak(&packs->dead, &top, place.pack));
}

void packs_free_dead(struct packs *packs, struct store *store)
{
    for (uint32_t id = atomic_exchange(&packs->dead, 0), next; id; id = next) {
        struct pack *pack = pack_at(packs, id);
        next = pack->next;
        store_release(store, pack->slot);
        pack->next = packs->free;
        packs->free = id;
        packs->count--;
    }
}
