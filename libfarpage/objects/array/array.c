/* An array is a row of objects, its blocks, of a page each where the elements are small enough. */
#include "objects/heap/load.h"

#include <inttypes.h>
#include <stdlib.h>

#define READ_AHEAD_BYTES (512 * KIB)

enum {
    MOST_READ_AHEAD = READ_AHEAD_BYTES / PAGE_BYTES
};

struct farpage_array {
    struct farpage_heap *heap;
    uint64_t length;
    uint64_t element_bytes;
    uint64_t block_length;
    uint64_t block_count;
    uint64_t cost;
    farpage_pointer blocks[];
};

struct farpage_array_iterator {
    struct farpage_array *array;
    struct farpage_scope *scope;
    unsigned flags;
    uint64_t next;
    uint64_t end;
    uint64_t window_start; /* The blocks that were read ahead. */
    uint64_t window_end;
    bool was_far[MOST_READ_AHEAD];
};

int farpage_array_create(farpage_heap *heap, size_t element_bytes, uint64_t length,
                         farpage_array **created)
{
    struct error *error = failure_of_thread();
    int status = heap_check(heap);
    if (status < 0)
        return status;
    if (element_bytes == 0)
        return error_set(error, -EINVAL, "an array's elements need a size");
    uint64_t block_length = max_u64(PAGE_BYTES / element_bytes, 1);
    uint64_t blocks = length / block_length + (length % block_length != 0);
    /* Its pointer, its entry, its extent and its slot. */
    if (blocks > heap->budget.limit / (2 * sizeof(uint64_t) + 2 * (uint64_t)SLOT_OVERHEAD))
        return error_set(error, -EFBIG,
                         "the bookkeeping for %" PRIu64
                         " elements would not fit in the budget; raise local-memory",
                         length);

    uint64_t cost = sizeof(struct farpage_array) + blocks * sizeof(farpage_pointer);
    status = heap_budget_take(&heap->budget, cost, USE_NEW_DATA, error);
    if (status < 0)
        return status;
    struct farpage_array *array = malloc(cost);
    if (!array) {
        heap_budget_give(&heap->budget, cost);
        return out_of_memory(error);
    }
    *array = (struct farpage_array){heap, length, element_bytes, block_length, 0, cost};
    while (status == 0 && array->block_count < blocks) {
        status = object_create(heap, block_length * element_bytes,
                               &array->blocks[array->block_count], error);
        array->block_count += status == 0;
    }
    if (status < 0)
        farpage_array_destroy(array);
    else
        *created = array;
    return status;
}

void farpage_array_destroy(farpage_array *array)
{
    struct error ignored;
    if (!array || heap_is_inherited(array->heap))
        return;
    for (uint64_t i = 0; i < array->block_count; i++)
        object_destroy(array->heap, array->blocks[i], &ignored);
    heap_budget_give(&array->heap->budget, array->cost);
    free(array);
}

static int check_range(const struct farpage_array *array, uint64_t first, uint64_t count)
{
    int status = heap_check(array->heap);
    if (status < 0 || (first <= array->length && count <= array->length - first))
        return status;
    return error_set(failure_of_thread(), -ERANGE,
                     "%" PRIu64 " elements from index %" PRIu64
                     " do not lie in an array of %" PRIu64,
                     count, first, array->length);
}

static uint64_t offset_of(const struct farpage_array *array, uint64_t index)
{
    return index % array->block_length * array->element_bytes;
}

int farpage_array_get(farpage_array *array, uint64_t index, void *element)
{
    int status = check_range(array, index, 1);
    return status < 0 ? status
                      : object_copy_out(array->heap, array->blocks[index / array->block_length],
                                        offset_of(array, index), element, array->element_bytes,
                                        failure_of_thread());
}

int farpage_array_set(farpage_array *array, uint64_t index, const void *element)
{
    int status = check_range(array, index, 1);
    return status < 0 ? status
                      : object_copy_in(array->heap, array->blocks[index / array->block_length],
                                       offset_of(array, index), element, array->element_bytes,
                                       failure_of_thread());
}

int farpage_array_iterator_open(farpage_array *array, uint64_t first, uint64_t count,
                                unsigned flags, farpage_array_iterator **opened)
{
    int status = check_range(array, first, count);
    if (status < 0)
        return status;
    if (flags & ~(unsigned)(FARPAGE_ARRAY_WRITE | FARPAGE_ARRAY_STREAM))
        return error_set(failure_of_thread(), -EINVAL, "an iterator has no flags %#x", flags);
    struct farpage_array_iterator *iterator = malloc(sizeof *iterator);
    if (!iterator)
        return out_of_memory(failure_of_thread());
    *iterator = (struct farpage_array_iterator){
        .array = array, .flags = flags, .next = first, .end = first + count};
    status = farpage_scope_open(array->heap, &iterator->scope);
    if (status < 0)
        free(iterator);
    else
        *opened = iterator;
    return status;
}

static void leave_window(struct farpage_array_iterator *iterator)
{
    struct farpage_array *array = iterator->array;
    for (uint64_t block = iterator->window_start;
         (iterator->flags & FARPAGE_ARRAY_STREAM) && block < iterator->window_end; block++)
        if (iterator->was_far[block - iterator->window_start])
            object_shed(&array->heap->objects, array->blocks[block]);
    iterator->window_start = iterator->window_end;
}

static int read_ahead(struct farpage_array_iterator *iterator, uint64_t block)
{
    struct farpage_array *array = iterator->array;
    uint64_t block_bytes = max_u64(array->block_length * array->element_bytes, PAGE_BYTES);
    uint64_t most = min_u64(READ_AHEAD_BYTES, array->heap->budget.limit / 128) / block_bytes;
    uint64_t count =
        min_u64(max_u64(most, 1), (iterator->end - 1) / array->block_length + 1 - block);
    leave_window(iterator);
    iterator->window_start = block;
    iterator->window_end = block + count;
    for (uint64_t i = 0; i < count; i++)
        iterator->was_far[i] = !object_is_local(&array->heap->objects, array->blocks[block + i]);
    return load_objects(array->heap, &array->blocks[block], count,
                        iterator->flags & FARPAGE_ARRAY_WRITE ? USE_NEW_DATA : USE_COPY,
                        failure_of_thread());
}

int farpage_array_iterator_next(farpage_array_iterator *iterator, void **elements)
{
    struct farpage_array *array = iterator->array;
    int status = heap_check(array->heap);
    farpage_scope_release(iterator->scope);
    if (status < 0 || iterator->next == iterator->end)
        return status;

    uint64_t block = iterator->next / array->block_length;
    if (block >= iterator->window_end)
        status = read_ahead(iterator, block);
    void *bytes = NULL;
    if (status == 0)
        status =
            iterator->flags & FARPAGE_ARRAY_WRITE
                ? farpage_scope_write(iterator->scope, array->blocks[block], &bytes)
                : farpage_scope_read(iterator->scope, array->blocks[block], (const void **)&bytes);
    if (status < 0)
        return status;
    uint64_t count = min_u64((block + 1) * array->block_length, iterator->end) - iterator->next;
    *elements = (uint8_t *)bytes + offset_of(array, iterator->next);
    iterator->next += count;
    return (int)count;
}

void farpage_array_iterator_close(farpage_array_iterator *iterator)
{
    if (!iterator || heap_is_inherited(iterator->array->heap))
        return;
    farpage_scope_close(iterator->scope);
    leave_window(iterator);
    free(iterator);
}
