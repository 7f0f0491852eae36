#include "store/stripe/catalog.h"

#include "base/clock.h"
#include "base/units.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

int catalog_init(struct catalog *catalog, uint32_t width)
{
    memset(catalog, 0, sizeof *catalog);
    catalog->width = width;
    int status = stable_array_init(&catalog->slots, sizeof(struct slot));
    return status < 0 ? status
                      : stable_array_init(&catalog->stripes,
                                          sizeof(struct stripe) + width * sizeof(struct place));
}

void catalog_destroy(struct catalog *catalog)
{
    for (uint32_t id = catalog->stripes.last; id > 0; id--)
        free(catalog_stripe(catalog, id)->members);
    stable_array_destroy(&catalog->stripes);
    stable_array_destroy(&catalog->slots);
}

static void push(_Atomic uint32_t *stack, uint32_t id, uint32_t *next)
{
    uint32_t top = atomic_load(stack);
    do
        *next = top;
    while (!atomic_compare_exchange_weak(stack, &top, id));
}

static bool add_one_unless_zero(_Atomic uint32_t *counter)
{
    uint32_t count = atomic_load(counter);
    while (count > 0 && !atomic_compare_exchange_weak(counter, &count, count + 1))
        ;
    return count > 0;
}

bool catalog_try_pin(struct catalog *catalog, uint32_t stripe)
{
    return add_one_unless_zero(&catalog_stripe(catalog, stripe)->pins);
}

bool catalog_try_retain(struct catalog *catalog, uint32_t id)
{
    return add_one_unless_zero(&catalog_slot(catalog, id)->references);
}

void catalog_unpin(struct catalog *catalog, uint32_t id)
{
    struct stripe *stripe = catalog_stripe(catalog, id);
    if (atomic_fetch_sub(&stripe->pins, 1) == 1)
        push(&catalog->dead_stripes, id, &stripe->next_free);
}

struct location catalog_pin_slot(struct catalog *catalog, uint32_t id)
{
    struct slot *slot = catalog_slot(catalog, id);
    for (;;) {
        struct location seen = atomic_load(&slot->location);
        assert(seen.stripe != 0);
        if (!catalog_try_pin(catalog, seen.stripe))
            continue;
        /* Compaction may have moved the slot, and the stripe been reused, before the pin. */
        struct location now = atomic_load(&slot->location);
        if (now.stripe == seen.stripe)
            return now;
        catalog_unpin(catalog, seen.stripe);
    }
}

static uint32_t room_taken(struct location location)
{
    return location.length > LEAST_SLOT_BYTES ? location.length : LEAST_SLOT_BYTES;
}

static void occupy(struct catalog *catalog, struct location location)
{
    struct stripe *stripe = catalog_stripe(catalog, location.stripe);
    stripe->pins++;
    stripe->live_bytes += room_taken(location);
    catalog->live_bytes[stripe->residence] += room_taken(location);
}

static void vacate(struct catalog *catalog, struct location location)
{
    struct stripe *stripe = catalog_stripe(catalog, location.stripe);
    catalog->live_bytes[stripe->residence] -= room_taken(location);
    stripe->live_bytes -= room_taken(location);
    catalog_unpin(catalog, location.stripe);
}

void catalog_release_slot(struct catalog *catalog, uint32_t id)
{
    struct slot *slot = catalog_slot(catalog, id);
    uint32_t before = atomic_fetch_sub(&slot->references, 1);
    assert(before > 0);
    if (before > 1)
        return;
    vacate(catalog, atomic_exchange(&slot->location, (struct location){0}));
    catalog->live_slots--;
    push(&catalog->released_slots, id, &slot->next_free);
}

bool catalog_is_local(struct catalog *catalog, uint32_t stripe)
{
    return atomic_load(&catalog_stripe(catalog, stripe)->local) != NULL;
}

bool catalog_copy_local(struct catalog *catalog, struct location from, uint8_t *to)
{
    /* Readers that come after a drop must not keep it waiting. */
    if (!catalog_is_local(catalog, from.stripe))
        return false;
    struct stripe *stripe = catalog_stripe(catalog, from.stripe);
    /* Either catalog_drop_local() sees this count, or the load sees its NULL. */
    atomic_fetch_add(&stripe->copiers, 1);
    const uint8_t *local = atomic_load(&stripe->local);
    if (local)
        memcpy(to, local + from.offset, from.length);
    atomic_fetch_sub(&stripe->copiers, 1);
    return local != NULL;
}

void catalog_drop_local(struct catalog *catalog, uint32_t id)
{
    struct stripe *stripe = catalog_stripe(catalog, id);
    atomic_store(&stripe->local, NULL);
    while (atomic_load(&stripe->copiers) > 0)
        clock_sleep(MICROSECOND);
}

uint32_t catalog_new_stripe(struct catalog *catalog, const struct place *places,
                            const uint8_t *local)
{
    uint32_t id = catalog->free_stripes;
    if (id)
        catalog->free_stripes = catalog_stripe(catalog, id)->next_free;
    else if (!(id = stable_array_append(&catalog->stripes)))
        return 0;

    struct stripe *stripe = catalog_stripe(catalog, id);
    memcpy(stripe->places, places, catalog->width * sizeof *places);
    stripe->is_damaged = false;
    stripe->local = local;
    stripe->residence = places->lender == LENDER_MEMORY ? RESIDENCE_MEMORY : RESIDENCE_SENT;
    catalog->stripe_counts[stripe->residence]++;
    atomic_store(&stripe->pins, 1); /* Publishes the above to catalog_try_pin(). */
    return id;
}

static uint32_t take_free_slot(struct catalog *catalog)
{
    if (!catalog->free_slots)
        catalog->free_slots = atomic_exchange(&catalog->released_slots, 0);
    uint32_t id = catalog->free_slots;
    if (id)
        catalog->free_slots = catalog_slot(catalog, id)->next_free;
    return id ? id : stable_array_append(&catalog->slots);
}

uint32_t catalog_new_slot(struct catalog *catalog, struct location location)
{
    /* A slot that has run out of nonces is never used again. */
    uint32_t id;
    do
        id = take_free_slot(catalog);
    while (id && catalog_slot(catalog, id)->generation == INT32_MAX);
    if (!id)
        return 0;

    struct slot *slot = catalog_slot(catalog, id);
    slot->generation++;
    slot->is_verbatim = false;
    slot->references = 1;
    occupy(catalog, location);
    atomic_store(&slot->location, location);
    catalog->live_slots++;
    return id;
}

void catalog_move_slot(struct catalog *catalog, uint32_t id, struct location to)
{
    occupy(catalog, to);
    vacate(catalog, atomic_exchange(&catalog_slot(catalog, id)->location, to));
}

bool catalog_has_dying_stripe(const struct catalog *catalog)
{
    for (uint32_t id = catalog->stripes.last; id > 0; id--) {
        const struct stripe *stripe = catalog_stripe(catalog, id);
        if (stripe->members && stripe->live_bytes == 0)
            return true;
    }
    return false;
}

void catalog_free_dead(struct catalog *catalog, struct pool *pool)
{
    for (uint32_t id = atomic_exchange(&catalog->dead_stripes, 0), next; id; id = next) {
        struct stripe *stripe = catalog_stripe(catalog, id);
        assert(stripe->live_bytes == 0);
        for (uint32_t i = 0; i < catalog->width; i++)
            pool_give(pool, &stripe->places[i]);
        catalog->stripe_counts[stripe->residence]--;
        free(stripe->members);
        stripe->members = NULL;
        next = stripe->next_free;
        stripe->next_free = catalog->free_stripes;
        catalog->free_stripes = id;
    }
}
