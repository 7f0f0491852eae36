/*
 * A scope notes an object's id and then reads its entry. The evacuator marks the entry and then
 * reads the notes. One of them sees the other, because the evacuator has the kernel run a barrier
 * on every thread in between, which spares scopes any lock or atomic exchange.
 */
#include "objects/heap/heap.h"

#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FIRST_CAPACITY = 64,
    /* A scope that has grown this long is probably reaching the same objects again. */
    SIFTED_CAPACITY = 64 * 1024,
};

struct farpage_scope {
    struct farpage_heap *heap;
    _Atomic uint32_t *ids;
    _Atomic uint32_t count;
    uint32_t capacity;
    struct mutex lock; /* For replacing `ids`. */
    LIST_ENTRY(farpage_scope) link;
};

int scopes_init(struct scopes *scopes)
{
    mutex_init(&scopes->lock, RANK_SCOPE_LIST);
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 ? 0
                                                                                         : -errno;
}

void scopes_reclaim_leaving(struct farpage_heap *heap)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0) {
        /* As under a seccomp filter that came later. Then nothing may leave. */
        for (uint32_t id = 1; id < heap->objects.count; id++)
            object_stay(&heap->objects, id);
        return;
    }
    SCOPED_MUTEX(&heap->scopes.lock);
    struct farpage_scope *scope;
    LIST_FOREACH (scope, &heap->scopes.open, link) {
        mutex_lock(&scope->lock);
        for (uint32_t i = 0, count = scope->count; i < count; i++)
            object_stay(&heap->objects, scope->ids[i]);
        mutex_unlock(&scope->lock);
    }
}

int farpage_scope_open(farpage_heap *heap, farpage_scope **opened)
{
    int status = heap_check(heap);
    if (status < 0)
        return status;
    struct farpage_scope *scope = calloc(1, sizeof *scope);
    if (!scope)
        return out_of_memory(failure_of_thread());
    scope->heap = heap;
    mutex_init(&scope->lock, RANK_SCOPE);
    mutex_lock(&heap->scopes.lock);
    LIST_INSERT_HEAD(&heap->scopes.open, scope, link);
    mutex_unlock(&heap->scopes.lock);
    *opened = scope;
    return 0;
}

/* Releases what the scope wrote to the evacuator, as each later note does too. */
void farpage_scope_release(farpage_scope *scope)
{
    atomic_store_explicit(&scope->count, 0, memory_order_release);
}

void farpage_scope_close(farpage_scope *scope)
{
    if (!scope || heap_is_inherited(scope->heap))
        return;
    mutex_lock(&scope->heap->scopes.lock);
    LIST_REMOVE(scope, link);
    mutex_unlock(&scope->heap->scopes.lock);
    free((void *)scope->ids);
    free(scope);
}

static int compare_ids(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static void sift(struct farpage_scope *scope)
{
    uint32_t *ids = (uint32_t *)scope->ids;
    uint32_t kept = 1;
    qsort(ids, scope->capacity, sizeof *ids, compare_ids);
    for (uint32_t i = 1; i < scope->capacity; i++)
        if (ids[i] != ids[kept - 1])
            ids[kept++] = ids[i];
    scope->count = kept;
}

static bool make_room(struct farpage_scope *scope)
{
    SCOPED_MUTEX(&scope->lock);
    if (scope->capacity >= SIFTED_CAPACITY)
        sift(scope);
    uint32_t capacity = (uint32_t)max_u64(2 * (uint64_t)scope->count, FIRST_CAPACITY);
    void *ids = capacity > scope->capacity
                    ? reallocarray((void *)scope->ids, capacity, sizeof(uint32_t))
                    : NULL;
    if (ids) {
        scope->ids = ids;
        scope->capacity = capacity;
    }
    return scope->count < scope->capacity;
}

static void note(struct farpage_scope *scope, uint32_t count, uint32_t id)
{
    atomic_store_explicit(&scope->ids[count], id, memory_order_release);
    atomic_store_explicit(&scope->count, count + 1, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
}

__attribute__((noinline)) static int
reach_slowly(struct farpage_scope *scope, farpage_pointer pointer, bool to_write, void **address)
{
    struct farpage_heap *heap = scope->heap;
    uint64_t entry = 0;
    int status = heap_check(heap);
    if (status == 0 && scope->count == scope->capacity && !make_room(scope))
        status = out_of_memory(failure_of_thread());
    if (status == 0)
        status = object_reach(heap, pointer, to_write, &entry, failure_of_thread());
    if (status < 0)
        return status;
    note(scope, scope->count, pointer_id(pointer));
    object_unlock(&heap->objects, pointer_id(pointer), entry);
    *address = ((struct cell *)entry_address(entry))->bytes;
    return 0;
}

static inline int reach(struct farpage_scope *scope, farpage_pointer pointer, bool to_write,
                        void **address)
{
    const struct objects *objects = &scope->heap->objects;
    uint32_t id = pointer_id(pointer);
    uint32_t count = atomic_load_explicit(&scope->count, memory_order_relaxed);
    if (id < atomic_load_explicit(&objects->count, memory_order_relaxed) &&
        count < scope->capacity) {
        note(scope, count, id);
        uint64_t entry = atomic_load_explicit(&objects->entries[id], memory_order_acquire);
        uint64_t needed = ENTRY_LOCAL | ENTRY_HOTTEST | (to_write ? ENTRY_DIRTY : 0);
        if ((entry & needed) == needed && pointer.bits == ((entry & ENTRY_GENERATION) | id)) {
            *address = ((struct cell *)entry_address(entry))->bytes;
            return 0;
        }
        atomic_store_explicit(&scope->count, count, memory_order_release);
    }
    return reach_slowly(scope, pointer, to_write, address);
}

int farpage_scope_read(farpage_scope *scope, farpage_pointer object, const void **address)
{
    return reach(scope, object, false, (void **)address);
}

int farpage_scope_write(farpage_scope *scope, farpage_pointer object, void **address)
{
    return reach(scope, object, true, address);
}
