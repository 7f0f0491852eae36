/* No lock is held across a fetch. A held home shows afterwards whether the object has changed. */
#include "objects/heap/load.h"

#include <stdlib.h>

enum {
    LOADS_AT_ONCE = 128,
    PAGES_AT_ONCE = 128,
    SEALED_BYTES_AT_ONCE = 4 * PAGE_BYTES,
};

struct load {
    uint32_t id;
    uint64_t entry;
    struct cell *cell;
};

static uint64_t home_of(const struct load *load)
{
    return load->entry & ~ENTRY_GENERATION;
}

static bool is_of_kind(const struct load *load, uint64_t kind)
{
    return (load->entry & ENTRY_KIND) == kind;
}

static int read_paged(struct courier *courier, const struct load *loads, size_t count,
                      struct error *error)
{
    struct errand errands[PAGES_AT_ONCE];
    size_t waiting = 0;
    for (const struct load *load = loads; load < loads + count; load++) {
        const struct extent *extent = entry_address(load->entry);
        for (uint64_t at = 0; is_of_kind(load, ENTRY_PAGED) && at < extent->size;
             at += PAGE_BYTES) {
            errands[waiting++] = (struct errand){extent->slots[at / PAGE_BYTES], 0,
                                                 (uint32_t)min_u64(extent->size - at, PAGE_BYTES),
                                                 load->cell->bytes + at};
            if (waiting < PAGES_AT_ONCE)
                continue;
            int status = courier_read_pages(courier, errands, waiting, error);
            if (status < 0)
                return status;
            waiting = 0;
        }
    }
    return courier_read_pages(courier, errands, waiting, error);
}

/* Wrong bytes are left to the store, which reads the whole page, and rebuilds it if it can. */
static int open_packed(struct courier *courier, const struct load *load,
                       const struct errand *errand, struct error *error)
{
    struct packed_place place = home_place(load->entry);
    uint64_t nonce = seal_nonce(pack_at(&courier->heap->packs, place.pack)->serial, place.offset);
    if (unseal(courier->cipher, nonce, errand->to, place.size, load->cell->bytes))
        return 0;
    int status = courier_read_pages(courier, errand, 1, error);
    if (status < 0 || unseal(courier->cipher, nonce, errand->to, place.size, load->cell->bytes))
        return status;
    return error_set(error, -EBADMSG, "an object fails its check in a page that passes its own");
}

static int read_packed(struct courier *courier, const struct load *load, const struct load *end,
                       struct error *error)
{
    uint8_t sealed[SEALED_BYTES_AT_ONCE];
    struct errand errands[EXCERPTS_AT_ONCE];
    const struct load *owners[EXCERPTS_AT_ONCE];
    int status = 0;
    while (status == 0 && load < end) {
        size_t count = 0;
        for (size_t used = 0;
             load < end && count < EXCERPTS_AT_ONCE && used + PAGE_BYTES / 2 <= sizeof sealed;
             load++) {
            if (!is_of_kind(load, ENTRY_PACKED))
                continue;
            struct packed_place place = home_place(load->entry);
            errands[count] = (struct errand){pack_at(&courier->heap->packs, place.pack)->slot,
                                             place.offset, place.size + SEAL_BYTES, sealed + used};
            used += errands[count].length;
            owners[count++] = load;
        }
        status = courier_read_excerpts(courier, errands, count, error);
        for (size_t i = 0; status == 0 && i < count; i++)
            status = open_packed(courier, owners[i], &errands[i], error);
    }
    return status;
}

static int fill_cells(struct farpage_heap *heap, struct load *loads, size_t count,
                      struct error *error)
{
    uint64_t stored = 0;
    for (struct load *load = loads; load < loads + count; load++) {
        uint64_t size = home_size(load->entry);
        load->cell = is_of_kind(load, ENTRY_BLANK) ? calloc(1, sizeof(struct cell) + size)
                                                   : malloc(sizeof(struct cell) + size);
        if (!load->cell)
            return out_of_memory(error);
        *load->cell = (struct cell){home_of(load), size};
        stored += !is_of_kind(load, ENTRY_BLANK);
    }
    if (stored == 0)
        return 0;

    struct courier *courier;
    int status = courier_borrow(heap, &courier, error);
    if (status < 0)
        return status;
    status = read_paged(courier, loads, count, error);
    if (status == 0)
        status = read_packed(courier, loads, loads + count, error);
    courier_return(courier);
    heap->counters.objects_fetched += stored;
    return status;
}

static bool install(struct farpage_heap *heap, const struct load *load)
{
    uint64_t entry = object_lock(&heap->objects, load->id);
    bool is_current = entry == load->entry;
    object_unlock(&heap->objects, load->id,
                  is_current ? (entry & ENTRY_GENERATION) | (uintptr_t)load->cell | ENTRY_LOCAL |
                                   ENTRY_WARM
                             : entry);
    return is_current;
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc): an entry keeps the address of an installed cell.
/* Gives up the loads' holds, whatever happens. */
static int complete(struct farpage_heap *heap, struct load *loads, size_t count, uint64_t cost,
                    enum use use, struct error *error)
{
    int status = allowance_reserve(&heap->allowance, cost, use, error);
    uint64_t reserved = status == 0 ? cost : 0;
    uint64_t unused = reserved;
    if (status == 0)
        status = fill_cells(heap, loads, count, error);
    for (struct load *load = loads; load < loads + count; load++) {
        if (status == 0 && install(heap, load))
            unused -= cell_cost(home_size(load->entry));
        else
            free(load->cell);
        home_release(heap, home_of(load));
    }
    allowance_give(&heap->allowance, unused);
    allowance_note_arrival(&heap->allowance, reserved);
    return status;
}

int load_objects(struct farpage_heap *heap, const farpage_pointer *pointers, size_t count,
                 enum use use, struct error *error)
{
    struct load loads[LOADS_AT_ONCE];
    uint64_t total = 0;
    int status = 0;
    for (size_t next = 0; status == 0 && next < count && total < heap->allowance.limit / 8;) {
        size_t found = 0;
        uint64_t before = total;
        while (status == 0 && next < count && found < LOADS_AT_ONCE &&
               total < heap->allowance.limit / 8) {
            struct load load = {.id = pointer_id(pointers[next])};
            status = object_lock_pointer(&heap->objects, pointers[next++], &load.entry, error);
            if (status == 0 && !entry_has_cell(load.entry)) {
                home_hold(heap, home_of(&load));
                total += cell_cost(home_size(load.entry));
                loads[found++] = load;
            }
            if (status == 0)
                object_unlock(&heap->objects, load.id, load.entry);
        }
        int outcome = found > 0 ? complete(heap, loads, found, total - before, use, error) : 0;
        status = outcome < 0 ? outcome : status;
    }
    return status;
}
// NOLINTEND(clang-analyzer-unix.Malloc)
