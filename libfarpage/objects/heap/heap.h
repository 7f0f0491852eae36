#pragma once

#include "base/mutex.h"
#include "include/farpage.h"
#include "objects/heap/fetch_context.h"
#include "objects/heap/heap_budget.h"
#include "objects/heap/last_error.h"
#include "objects/heap/object.h"
#include "objects/heap/pack.h"
#include "objects/heap/scope.h"

struct heap_counters {
    _Atomic uint64_t objects_fetched;
    _Atomic uint64_t objects_written;
    _Atomic uint64_t objects_compacted;
    _Atomic uint64_t bytes_fetched;
    _Atomic uint64_t lookups[FARPAGE_HASH_FETCHING + 1]; /* Of entries that were not cached. */
    _Atomic uint64_t lookup_round_trips;
};

/* A forked child finds it zeroed. Whoever has a fetch context waits for no bucket or room. */
struct farpage_heap {
    struct objects objects;
    struct store *store;
    struct heap_budget budget;
    struct fetch_contexts fetch_contexts;
    struct packs packs;
    struct scopes scopes;
    struct evacuator *evacuator;
    struct mutex tables_lock;
    LIST_HEAD(, farpage_hash) tables;
    struct heap_counters counters;
    struct settings settings;
};

static inline bool heap_is_inherited(const struct farpage_heap *heap)
{
    return !heap->store;
}

/* For the start of a public call. */
static inline int heap_check(const struct farpage_heap *heap)
{
    if (!heap_is_inherited(heap))
        return 0;
    return error_set(failure_of_thread(), -ECHILD,
                     "this heap belongs to the process that opened it; open one after the fork");
}
