#pragma once

#include "store/encode/codec.h"
#include "store/stripe/slot_id.h"
#include "store/stripe/stable_array.h"
#include "store/tier/pool.h"

#include <stdatomic.h>
#include <stdint.h>

/*
 * Which stripe holds each slot, and what keeps each stripe alive. One thread, the writer, creates,
 * moves and recycles slots and stripes. Any thread may pin and release them, without a lock.
 */

/* Where a slot's encoded page lies. It is read and replaced as one word. */
struct location {
    uint64_t stripe : 32; /* 0: the slot is free. */
    uint64_t offset : 19;
    uint64_t length : 13;
};

struct slot {
    _Atomic struct location location;
    _Atomic uint32_t references;
    uint32_t generation : 31; /* How many pages it has held. It never wraps. */
    uint32_t is_verbatim : 1;
    union {
        struct tag tag;
        uint32_t next_free;
    };
};

enum residence {
    RESIDENCE_SENT,   /* To servers or the disk. */
    RESIDENCE_MEMORY, /* Local for good. */
    RESIDENCES,
};

/*
 * Chunks that are written together. Pages are only ever appended, and `places` change only while
 * the stripe is local.
 *
 * `pins` counts its slots, the reads in flight, and the writer until the write is confirmed. At 0
 * the stripe is dead and is never pinned again, so its place is not reused under a read.
 */
struct stripe {
    _Atomic uint32_t pins;
    _Atomic uint32_t live_bytes;
    _Atomic bool is_damaged;
    uint8_t residence;
    _Atomic uint64_t read_at;     /* In memory: the store's `pages_read` when it was last of use. */
    _Atomic uint32_t copiers;     /* The readers that may be copying from `local`. */
    const uint8_t *_Atomic local; /* Its bytes, while they are in this process. */
    uint32_t *members;            /* Every slot that was put in it. Set once it is sealed. */
    uint32_t member_count;
    uint32_t next_free;
    struct place places[];
};

enum {
    /* A slot counts for this much at least, which bounds the members of a stripe. */
    LEAST_SLOT_BYTES = 64,
};

struct catalog {
    uint32_t width;
    struct stable_array slots;
    struct stable_array stripes;
    /* Stacks that any thread pushes to, and that the writer takes whole. */
    _Atomic uint32_t released_slots;
    _Atomic uint32_t dead_stripes;
    uint32_t free_slots;
    uint32_t free_stripes;
    _Atomic uint64_t live_slots;
    _Atomic uint64_t live_bytes[RESIDENCES];
    uint64_t stripe_counts[RESIDENCES];
};

int catalog_init(struct catalog *catalog, uint32_t width);
void catalog_destroy(struct catalog *catalog);

static inline struct slot *catalog_slot(const struct catalog *catalog, uint32_t id)
{
    return stable_array_at(&catalog->slots, id);
}

static inline struct stripe *catalog_stripe(const struct catalog *catalog, uint32_t id)
{
    return stable_array_at(&catalog->stripes, id);
}

/* For a slot that the caller holds a reference to. No other page of the job has its nonce. */
static inline struct page_auth catalog_page_auth(const struct catalog *catalog, uint32_t id)
{
    const struct slot *slot = catalog_slot(catalog, id);
    return (struct page_auth){slot->tag, (uint64_t)slot->generation << 32 | id, slot->is_verbatim};
}

void catalog_release_slot(struct catalog *catalog, uint32_t id);

/* Pins the stripe of a slot that the caller holds a reference to. */
struct location catalog_pin_slot(struct catalog *catalog, uint32_t id);
bool catalog_try_pin(struct catalog *catalog, uint32_t stripe);
void catalog_unpin(struct catalog *catalog, uint32_t stripe);

bool catalog_is_local(struct catalog *catalog, uint32_t stripe);

/* Copies from a pinned stripe. False if its bytes have been sent. */
bool catalog_copy_local(struct catalog *catalog, struct location from, uint8_t *to);

/* The rest is the writer's. New ids are 0 if there is no memory. */
uint32_t catalog_new_stripe(struct catalog *catalog, const struct place *places,
                            const uint8_t *local);

/* Takes a reference, unless the slot has been released. */
bool catalog_try_retain(struct catalog *catalog, uint32_t id);

/* Once it returns, nobody reads those bytes. */
void catalog_drop_local(struct catalog *catalog, uint32_t id);

/* The caller sets its tag before it lets anybody know of it. */
uint32_t catalog_new_slot(struct catalog *catalog, struct location location);

/* The caller holds a reference. */
void catalog_move_slot(struct catalog *catalog, uint32_t id, struct location to);

/* Whether a sealed stripe has lost all its slots, and waits only for reads or for burial. */
bool catalog_has_dying_stripe(const struct catalog *catalog);

/* Gives the places of dead stripes back to the pool. */
void catalog_free_dead(struct catalog *catalog, struct pool *pool);
