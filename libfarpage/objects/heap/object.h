#pragma once

#include "base/error.h"
#include "base/mutex.h"
#include "include/farpage.h"
#include "objects/heap/backing.h"

enum {
    OBJECT_LOCKS = 256,
    SHED_RING = 4096,
};

/* The entries of a heap's objects, by id. Anyone may read one, but changes it under its lock. */
struct objects {
    _Atomic uint64_t *entries;
    _Atomic uint32_t count; /* Ids in use are below it. None is 0. */
    uint32_t capacity;
    struct mutex locks[OBJECT_LOCKS];
    _Atomic int64_t reprieved_bytes; /* Were leaving when they were copied to or from. */

    struct mutex lists_lock;
    uint32_t first_free;
    uint32_t shed[SHED_RING]; /* Those that are to leave first. */
    uint32_t shed_start;
    uint32_t shed_end;
};

int objects_init(struct objects *objects, uint64_t budget);
void objects_destroy(struct farpage_heap *heap);

static inline uint32_t pointer_id(farpage_pointer pointer)
{
    return (uint32_t)pointer.bits;
}

static inline uint64_t object_lock(struct objects *objects, uint32_t id)
{
    mutex_lock(&objects->locks[id % OBJECT_LOCKS]);
    return atomic_load_explicit(&objects->entries[id], memory_order_relaxed);
}

/* Releases to the scopes, which read entries with no lock. */
static inline void object_unlock(struct objects *objects, uint32_t id, uint64_t entry)
{
    atomic_store_explicit(&objects->entries[id], entry, memory_order_release);
    mutex_unlock(&objects->locks[id % OBJECT_LOCKS]);
}

/* Returns with the lock, unless the pointer is not one of a live object. */
int object_lock_pointer(struct objects *objects, farpage_pointer pointer, uint64_t *entry,
                        struct error *error);

static inline uint64_t cell_cost(uint64_t size)
{
    return (sizeof(struct cell) + size + sizeof(size_t) + 15) / 16 * 16;
}

int object_create(struct farpage_heap *heap, uint64_t size, farpage_pointer *pointer,
                  struct error *error);
int object_destroy(struct farpage_heap *heap, farpage_pointer pointer, struct error *error);

/* Makes it local and warmer. The caller goes on to object_unlock() with `*entry`. */
int object_reach(struct farpage_heap *heap, farpage_pointer pointer, bool to_write, uint64_t *entry,
                 struct error *error);

int object_copy_out(struct farpage_heap *heap, farpage_pointer pointer, uint64_t offset, void *to,
                    uint64_t length, struct error *error);
int object_copy_in(struct farpage_heap *heap, farpage_pointer pointer, uint64_t offset,
                   const void *from, uint64_t length, struct error *error);

bool object_is_local(const struct objects *objects, farpage_pointer pointer);

/* Makes it local again, if it is leaving. */
void object_stay(struct objects *objects, uint32_t id);

/* Has it leave before all others. It is only a hint. 0 from the second: there are no more. */
void object_shed(struct objects *objects, farpage_pointer pointer);
uint32_t objects_next_shed(struct objects *objects);
