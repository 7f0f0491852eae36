#include "store/write/rewriter.h"

#include <string.h>

int rewriter_open(struct store *store, struct reader **reader, struct error *error)
{
    /* The second window serves while a read that has lost its race holds the first. */
    const struct shape *shape = &store->shape;
    struct reader_size size = {
        .windows = shape->parity ? 2 : 1,
        .window_pages =
            (uint32_t)(min_u64(shape->data_bytes, 2 * (uint64_t)CHUNK_BYTES) / PAGE_BYTES),
    };
    return reader_open(store, size, reader, error);
}

int rewriter_maintain(struct reader *reader, struct error *error)
{
    struct fetch *none;
    return reader_reap(reader, &none, error);
}

/*
 * Wrong bytes are caught now, while parities can mend them or the disk can be named. Otherwise a
 * fault finds them.
 */
static int await_pages(struct store *store, struct reader *reader, struct fetch *fetch,
                       uint32_t victim, struct error *error)
{
    const struct stripe *stripe = catalog_stripe(&store->catalog, victim);
    bool checks = store->shape.parity || place_is_on_disk(stripe->places);
    for (;;) {
        struct fetch *arrived;
        const uint8_t *pages;
        int status = reader_reap(reader, &arrived, error);
        if (status == 0 && arrived && checks)
            status = reader_decode(reader, fetch, &pages, error);
        if (status == 0 && !arrived && reader_is_stuck(reader)) {
            reader_cancel(reader, fetch);
            return pool_explain(store->pool, bit(stripe->places->lender), -EBUSY, error);
        }
        if (status == 0 && !arrived)
            reader_wait(reader, -1, -1);
        else if (status != -EAGAIN)
            return status;
    }
}

static int append_all(struct reader *reader, const struct fetch *fetch, uint32_t victim,
                      struct appender *appender, uint32_t spare, _Atomic uint64_t *moved,
                      struct error *error)
{
    struct catalog *catalog = &appender->store->catalog;
    for (uint32_t i = 0; i < fetch->count; i++) {
        struct location from = atomic_load(&catalog_slot(catalog, fetch->slots[i])->location);
        /* A slot that was released and used again in one stripe is its member twice. */
        if (from.stripe != victim)
            continue;
        const uint8_t *encoded = reader_encoded(reader, fetch, i);
        if (!encoded) {
            /* It stays where it is, and repair comes back for it. */
            catalog_stripe(catalog, victim)->is_damaged = true;
            appender->store->has_new_damage = true;
            continue;
        }
        int status = appender_make_room(appender, from.length, spare, error);
        if (status < 0)
            return status;
        struct location to = appender_reserve(appender, from.length);
        memcpy(appender->bytes + to.offset, encoded, from.length);
        catalog_move_slot(catalog, fetch->slots[i], to);
        appender_register(appender, fetch->slots[i]);
        ++*moved;
        appender->store->bytes_moved += from.length;
    }
    return 0;
}

/* Starts a fetch of the next members that still live in the victim, if there are any. */
static void start_next(struct catalog *catalog, struct reader *reader, uint32_t victim,
                       uint32_t *next, struct fetch *fetch)
{
    const struct stripe *stripe = catalog_stripe(catalog, victim);
    for (; *next < stripe->member_count && fetch->count < fetch->capacity; ++*next) {
        slot_id slot = stripe->members[*next];
        struct location location = atomic_load(&catalog_slot(catalog, slot)->location);
        if (location.stripe == victim && catalog_try_retain(catalog, slot))
            fetch->slots[fetch->count++] = slot;
    }
    reader_start(reader, fetch);
    for (uint32_t i = 0; i < fetch->count; i++)
        catalog_release_slot(catalog, fetch->slots[i]);
}

int rewriter_empty(struct reader *reader, uint32_t victim, struct appender *to, uint32_t spare,
                   _Atomic uint64_t *moved, struct error *error)
{
    struct catalog *catalog = &to->store->catalog;
    int status = 0;
    for (uint32_t next = 0; status == 0 && next < catalog_stripe(catalog, victim)->member_count;) {
        struct fetch *fetch;
        status = reader_await_window(reader, &fetch, error);
        if (status < 0)
            break;
        start_next(catalog, reader, victim, &next, fetch);
        if (fetch->count > 0)
            status = await_pages(to->store, reader, fetch, victim, error);
        if (status == 0)
            status = append_all(reader, fetch, victim, to, spare, moved, error);
        reader_release(reader, fetch);
    }
    catalog_unpin(catalog, victim);
    return status;
}
