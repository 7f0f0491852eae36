#pragma once

#include "base/units.h"
#include "store/tier/lender.h"
#include "store/tier/shape.h"

#include <stdatomic.h>
#include <sys/queue.h>

enum {
    MOST_CHUNKS_IN_A_SLAB = 8 * MIB / SMALLEST_CHUNK_BYTES
};

/* A borrowed slab, cut into chunks. */
struct lease {
    struct loan loan;
    _Atomic bool is_void;     /* Its server has lost it. */
    _Atomic bool is_emptying; /* Its chunks should move, and it is given no new ones. */
    uint32_t chunk_count;
    uint32_t free_count;
    uint64_t free_chunks[MOST_CHUNKS_IN_A_SLAB / 64];
    TAILQ_ENTRY(lease) link;
};

TAILQ_HEAD(lease_list, lease);

/* All that is borrowed from one lender. The counts leave out void leases. */
struct holdings {
    uint32_t chunk_bytes;
    /* Partly used leases come before empty ones, so that those stay empty and can be returned. */
    struct lease_list with_room;
    struct lease_list filled;
    struct lease_list emptying;
    struct lease_list voided;
    uint64_t free_bytes; /* In `with_room`. */
    uint64_t used_bytes;
};

void holdings_init(struct holdings *holdings, uint32_t chunk_bytes);

/* Takes over a zeroed lease from malloc(), whose loan is filled in. */
void holdings_add(struct holdings *holdings, struct lease *lease, uint64_t slab_bytes);

/* There must be a free chunk. */
struct lease *holdings_take(struct holdings *holdings, uint32_t *offset);
void holdings_give(struct holdings *holdings, struct lease *lease, uint32_t offset);

/* An empty lease without which `keep` bytes would still be free, or NULL. */
struct lease *holdings_surplus(const struct holdings *holdings, uint64_t keep);

/* Hands an empty lease back to the caller. */
void holdings_remove(struct holdings *holdings, struct lease *lease);

/* Has up to `count` of the sparsest leases emptied, and returns how many. */
uint64_t holdings_empty_sparsest(struct holdings *holdings, uint64_t count);

/* Puts those that are still being emptied back to use. */
void holdings_reopen(struct holdings *holdings);

/* Makes every lease void. Each is freed when its last chunk is given back. */
void holdings_void(struct holdings *holdings);
