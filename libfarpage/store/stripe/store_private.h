#pragma once

#include "store/stripe/catalog.h"

/* What the store's writer and readers share. Nothing outside store/ includes it. */
struct store {
    const struct settings *settings;
    struct shape shape;
    struct pool *pool;
    struct catalog catalog;
    struct page_keys keys;
    uint64_t room_for_copies;      /* They are welcome while it holds less than this. */
    _Atomic uint64_t memory_share; /* Beside a disk: the room for pages that compress well. */
    _Atomic uint64_t pages_read;   /* Counted only where there is such room. */
    _Atomic bool is_in_demand;     /* Set by whoever starts a fetch, and cleared by repair. */
    _Atomic bool has_new_damage;
    _Atomic uint64_t pages_rebuilt;
    /* Only the writer changes these. */
    _Atomic bool has_been_full;
    _Atomic bool has_overflowed;    /* From a full disk into memory. */
    _Atomic bool is_starved;        /* Out of slabs, until a silent server answers. */
    _Atomic bool has_short_stripes; /* Written without all their chunks, and not yet repaired. */
    _Atomic uint64_t peak_slots;
    _Atomic uint64_t pages_written;
    _Atomic uint64_t bytes_written;
    _Atomic uint64_t bytes_moved;
    _Atomic uint64_t pages_compacted;
    _Atomic uint64_t pages_repaired;
};

/* Has repair rewrite a pinned stripe, part of which has come back wrong. */
static inline void store_note_damage(struct store *store, struct stripe *stripe)
{
    if (!atomic_exchange(&stripe->is_damaged, true))
        store->has_new_damage = true;
}
