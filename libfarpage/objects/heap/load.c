/* No lock is held across a fetch. The held backing shows afterwards if the object has changed. */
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

static uint64_t backing_of(const struct load *load)
{
    return load->entry & ~ENTRY_GENERATION;
}

static bool is_of_kind(const struct load *load, uint64_t kind)
{
    return (load->entry & ENTRY_KIND) == kind;
}

static int read_paged(struct fetch_context *fetcher, const struct load *loads, size_t count,
                      struct error *error)
{
    struct fetch_request fetch_requests[PAGES_AT_ONCE];
    size_t waiting = 0;
    for (const struct load *load = loads; load < loads + count; load++) {
        const struct extent *extent = entry_address(load->entry);
        for (uint64_t at = 0; is_of_kind(load, ENTRY_PAGED) && at < extent->size;
             at += PAGE_BYTES) {
            fetch_requests[waiting++] = (struct fetch_request){
                extent->slots[at / PAGE_BYTES], 0, (uint32_t)min_u64(extent->size - at, PAGE_BYTES),
                load->cell->bytes + at};
            if (waiting < PAGES_AT_ONCE)
                continue;
            int status = fetch_context_read(fetcher, FETCH_PAGES, fetch_requests, waiting, error);
            if (status < 0)
                return status;
            waiting = 0;
        }
    }
    return fetch_context_read(fetcher, FETCH_PAGES, fetch_requests, waiting, error);
}

/* Wrong bytes are left to the store, which reads the whole page, and rebuilds it if it can. */
static int open_packed(struct fetch_context *fetcher, const struct load *load,
                       const struct fetch_request *request, struct error *error)
{
    struct packed_place place = backing_place(load->entry);
    uint64_t nonce = seal_nonce(pack_at(&fetcher->heap->packs, place.pack)->serial, place.offset);
    if (unseal(fetcher->cipher, nonce, request->to, place.size, load->cell->bytes))
        return 0;
    int status = fetch_context_read(fetcher, FETCH_PAGES, request, 1, error);
    if (status < 0 || unseal(fetcher->cipher, nonce, request->to, place.size, load->cell->bytes))
        return status;
    return error_set(error, -EBADMSG, "an object fails its check in a page that passes its own");
}

static int read_packed(struct fetch_context *fetcher, const struct load *load,
                       const struct load *end, struct error *error)
{
    uint8_t sealed[SEALED_BYTES_AT_ONCE];
    struct fetch_request fetch_requests[EXCERPTS_AT_ONCE];
    const struct load *owners[EXCERPTS_AT_ONCE];
    int status = 0;
    while (status == 0 && load < end) {
        size_t count = 0;
        for (size_t used = 0;
             load < end && count < EXCERPTS_AT_ONCE && used + PAGE_BYTES / 2 <= sizeof sealed;
             load++) {
            if (!is_of_kind(load, ENTRY_PACKED))
                continue;
            struct packed_place place = backing_place(load->entry);
            fetch_requests[count] =
                (struct fetch_request){pack_at(&fetcher->heap->packs, place.pack)->slot,
                                       place.offset, place.size + SEAL_BYTES, sealed + used};
            used += fetch_requests[count].length;
            owners[count++] = load;
        }
        status = fetch_context_read(fetcher, FETCH_EXCERPTS, fetch_requests, count, error);
        for (size_t i = 0; status == 0 && i < count; i++)
            status = open_packed(fetcher, owners[i], &fetch_requests[i], error);
    }
    return status;
}

static int fill_cells(struct farpage_heap *heap, struct load *loads, size_t count,
                      struct error *error)
{
    uint64_t stored = 0;
    for (struct load *load = loads; load < loads + count; load++) {
        uint64_t size = backing_size(load->entry);
        load->cell = is_of_kind(load, ENTRY_BLANK) ? calloc(1, sizeof(struct cell) + size)
                                                   : malloc(sizeof(struct cell) + size);
        if (!load->cell)
            return out_of_memory(error);
        *load->cell = (struct cell){backing_of(load), size};
        stored += !is_of_kind(load, ENTRY_BLANK);
    }
    if (stored == 0)
        return 0;

    struct fetch_context *fetcher;
    int status = fetch_context_borrow(heap, &fetcher, error);
    if (status < 0)
        return status;
    status = read_paged(fetcher, loads, count, error);
    if (status == 0)
        status = read_packed(fetcher, loads, loads + count, error);
    fetch_context_return(fetcher);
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
    int status = heap_budget_reserve(&heap->budget, cost, use, error);
    uint64_t reserved = status == 0 ? cost : 0;
    uint64_t unused = reserved;
    if (status == 0)
        status = fill_cells(heap, loads, count, error);
    for (struct load *load = loads; load < loads + count; load++) {
        if (status == 0 && install(heap, load))
            unused -= cell_cost(backing_size(load->entry));
        else
            free(load->cell);
        backing_release(heap, backing_of(load));
    }
    heap_budget_give(&heap->budget, unused);
    heap_budget_note_arrival(&heap->budget, reserved);
    return status;
}

int load_objects(struct farpage_heap *heap, const farpage_pointer *pointers, size_t count,
                 enum use use, struct error *error)
{
    struct load loads[LOADS_AT_ONCE];
    uint64_t total = 0;
    int status = 0;
    for (size_t next = 0; status == 0 && next < count && total < heap->budget.limit / 8;) {
        size_t found = 0;
        uint64_t before = total;
        while (status == 0 && next < count && found < LOADS_AT_ONCE &&
               total < heap->budget.limit / 8) {
            struct load load = {.id = pointer_id(pointers[next])};
            status = object_lock_pointer(&heap->objects, pointers[next++], &load.entry, error);
            if (status == 0 && !entry_has_cell(load.entry)) {
                backing_hold(heap, backing_of(&load));
                total += cell_cost(backing_size(load.entry));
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
