#include "base/quantity.h"
#include "objects/heap/heap.h"
#include "objects/heap/load.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    IDS_BETWEEN_MERGES = 512
};

int objects_init(struct objects *objects, uint64_t budget)
{
    /* Entries count against the budget, so it bounds them, and they need never move. */
    uint32_t capacity = (uint32_t)min_u64(budget / sizeof *objects->entries, UINT32_MAX);
    void *entries = mmap(NULL, capacity * sizeof *objects->entries, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (entries == MAP_FAILED)
        return -errno;
    objects->entries = entries;
    objects->capacity = capacity;
    objects->count = 1;
    for (size_t i = 0; i < OBJECT_LOCKS; i++)
        mutex_init(&objects->locks[i], RANK_OBJECT);
    return 0;
}

static void discard(struct farpage_heap *heap, uint64_t entry)
{
    if (!entry_has_cell(entry)) {
        backing_release(heap, entry & ~ENTRY_GENERATION);
        return;
    }
    struct cell *cell = entry_address(entry);
    backing_release(heap, cell->backing);
    heap_budget_give(&heap->budget, cell_cost(cell->size));
    free(cell);
}

void objects_destroy(struct farpage_heap *heap)
{
    struct objects *objects = &heap->objects;
    for (uint32_t id = 1; id < objects->count; id++)
        discard(heap, objects->entries[id]);
    if (objects->entries)
        munmap((void *)objects->entries, objects->capacity * sizeof *objects->entries);
}

int object_lock_pointer(struct objects *objects, farpage_pointer pointer, uint64_t *entry,
                        struct error *error)
{
    uint32_t id = pointer_id(pointer);
    if (id < objects->count) {
        *entry = object_lock(objects, id);
        if ((*entry & ENTRY_KIND) != ENTRY_FREE &&
            pointer.bits == ((*entry & ENTRY_GENERATION) | id))
            return 0;
        object_unlock(objects, id, *entry);
    }
    error_set(error, -EINVAL, "the far pointer is null, or its object was destroyed");
    return -EINVAL;
}

/* The budget has one more entry's worth taken, which it gives back unless it adds one. */
static uint32_t take_id(struct farpage_heap *heap)
{
    struct objects *objects = &heap->objects;
    mutex_lock(&objects->lists_lock);
    uint32_t id = objects->first_free;
    if (id)
        objects->first_free = (uint32_t)entry_payload(objects->entries[id]);
    bool adds = !id && objects->count < objects->capacity;
    if (adds)
        id = objects->count++;
    mutex_unlock(&objects->lists_lock);
    if (!adds)
        heap_budget_give(&heap->budget, sizeof *objects->entries);
    return id;
}

/*
 * As entries take over the budget, fewer cells fit. glibc reuses small blocks newest first, which
 * leaves the surplus scattered where no trim can return it. A larger request makes it merge them,
 * and fill the small holes first.
 */
static void merge_free_cells(void)
{
    void *volatile block = malloc(PAGE_BYTES);
    free(block);
}

int object_create(struct farpage_heap *heap, uint64_t size, farpage_pointer *pointer,
                  struct error *error)
{
    if (size > heap->budget.limit / 2)
        return error_set(error, -EFBIG,
                         "an object of %s would take over half of the budget; raise local-memory, "
                         "or use an array",
                         SIZE_TEXT(size));
    int status = heap_budget_take(&heap->budget, sizeof(uint64_t), USE_NEW_DATA, error);
    if (status < 0)
        return status;
    uint32_t id = take_id(heap);
    if (!id)
        return error_set(error, -ENOMEM, "the heap has as many objects as it can name");
    if (id % IDS_BETWEEN_MERGES == 0)
        merge_free_cells();
    uint64_t generation = object_lock(&heap->objects, id) & ENTRY_GENERATION;
    object_unlock(&heap->objects, id, generation | size << ENTRY_PAYLOAD_SHIFT | ENTRY_BLANK);
    pointer->bits = generation | id;
    return 0;
}

int object_destroy(struct farpage_heap *heap, farpage_pointer pointer, struct error *error)
{
    struct objects *objects = &heap->objects;
    uint64_t entry;
    int status = object_lock_pointer(objects, pointer, &entry, error);
    if (status < 0)
        return status;
    discard(heap, entry);
    SCOPED_MUTEX(&objects->lists_lock);
    object_unlock(objects, pointer_id(pointer),
                  ((entry + ENTRY_NEXT_GENERATION) & ENTRY_GENERATION) |
                      (uint64_t)objects->first_free << ENTRY_PAYLOAD_SHIFT);
    objects->first_free = pointer_id(pointer);
    return 0;
}

static uint64_t warmed(uint64_t entry)
{
    if (entry_is_leaving(entry))
        return entry_with_kind(entry, ENTRY_LOCAL | ENTRY_WARM | (entry & ENTRY_DIRTY));
    return (entry & ENTRY_HOTTEST) == ENTRY_HOTTEST ? entry : entry + ENTRY_WARM;
}

/* A copy that is changed becomes new data, so it must not be in the room that is kept for reads. */
static bool is_usable(struct heap_budget *budget, uint64_t entry, bool to_write)
{
    return entry_has_cell(entry) &&
           (!to_write || (entry & ENTRY_DIRTY) || heap_budget_try_take(budget, 0, USE_NEW_DATA));
}

static int reach(struct farpage_heap *heap, farpage_pointer pointer, bool to_write, bool to_copy,
                 uint64_t *entry, struct error *error)
{
    int status;
    while ((status = object_lock_pointer(&heap->objects, pointer, entry, error)) == 0 &&
           !is_usable(&heap->budget, *entry, to_write)) {
        object_unlock(&heap->objects, pointer_id(pointer), *entry);
        status = entry_has_cell(*entry)
                     ? heap_budget_take(&heap->budget, 0, USE_NEW_DATA, error)
                     : load_objects(heap, &pointer, 1, to_write ? USE_NEW_DATA : USE_COPY, error);
        if (status < 0)
            return status;
    }
    if (status < 0)
        return status;
    struct cell *cell = entry_address(*entry);
    if (to_copy && entry_is_leaving(*entry))
        heap->objects.reprieved_bytes += (int64_t)cell_cost(cell->size);
    *entry = warmed(*entry) | (to_write ? ENTRY_DIRTY : 0);
    /* Pages are worth keeping, because those that stay the same are not written again. */
    if (to_write && (cell->backing & ENTRY_KIND) == ENTRY_PACKED) {
        backing_release(heap, cell->backing);
        cell->backing = 0;
    }
    return 0;
}

int object_reach(struct farpage_heap *heap, farpage_pointer pointer, bool to_write, uint64_t *entry,
                 struct error *error)
{
    return reach(heap, pointer, to_write, false, entry, error);
}

int object_copy_out(struct farpage_heap *heap, farpage_pointer pointer, uint64_t offset, void *to,
                    uint64_t length, struct error *error)
{
    uint64_t entry;
    int status = reach(heap, pointer, false, true, &entry, error);
    if (status < 0)
        return status;
    memcpy(to, ((struct cell *)entry_address(entry))->bytes + offset, length);
    object_unlock(&heap->objects, pointer_id(pointer), entry);
    return 0;
}

int object_copy_in(struct farpage_heap *heap, farpage_pointer pointer, uint64_t offset,
                   const void *from, uint64_t length, struct error *error)
{
    uint64_t entry;
    int status = reach(heap, pointer, true, true, &entry, error);
    if (status < 0)
        return status;
    memcpy(((struct cell *)entry_address(entry))->bytes + offset, from, length);
    object_unlock(&heap->objects, pointer_id(pointer), entry);
    return 0;
}

bool object_is_local(const struct objects *objects, farpage_pointer pointer)
{
    return entry_has_cell(objects->entries[pointer_id(pointer)]);
}

void object_stay(struct objects *objects, uint32_t id)
{
    if (!entry_is_leaving(objects->entries[id]))
        return;
    uint64_t entry = object_lock(objects, id);
    if (entry_is_leaving(entry))
        entry = entry_with_kind(entry, ENTRY_LOCAL | (entry & ENTRY_DIRTY));
    object_unlock(objects, id, entry);
}

void object_shed(struct objects *objects, farpage_pointer pointer)
{
    SCOPED_MUTEX(&objects->lists_lock);
    objects->shed_start += objects->shed_end - objects->shed_start == SHED_RING;
    objects->shed[objects->shed_end++ % SHED_RING] = pointer_id(pointer);
}

uint32_t objects_next_shed(struct objects *objects)
{
    SCOPED_MUTEX(&objects->lists_lock);
    return objects->shed_start == objects->shed_end
               ? 0
               : objects->shed[objects->shed_start++ % SHED_RING];
}

int farpage_object_create(farpage_heap *heap, size_t bytes, farpage_pointer *object)
{
    int status = heap_check(heap);
    return status < 0 ? status : object_create(heap, bytes, object, failure_of_thread());
}

int farpage_object_destroy(farpage_heap *heap, farpage_pointer object)
{
    int status = heap_check(heap);
    return status < 0 ? status : object_destroy(heap, object, failure_of_thread());
}

int farpage_object_size(farpage_heap *heap, farpage_pointer object, size_t *bytes)
{
    uint64_t entry = 0;
    int status = heap_check(heap);
    if (status == 0)
        status = object_lock_pointer(&heap->objects, object, &entry, failure_of_thread());
    if (status < 0)
        return status;
    *bytes =
        entry_has_cell(entry) ? ((struct cell *)entry_address(entry))->size : backing_size(entry);
    object_unlock(&heap->objects, pointer_id(object), entry);
    return 0;
}

int farpage_object_prefetch(farpage_heap *heap, const farpage_pointer *objects, size_t count)
{
    int status = heap_check(heap);
    return status < 0 ? status : load_objects(heap, objects, count, USE_COPY, failure_of_thread());
}
