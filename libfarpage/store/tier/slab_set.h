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
struct borrowed_slab {
    struct loan loan;
    _Atomic bool is_void;     /* Its server has lost it. */
    _Atomic bool is_emptying; /* Its chunks should move, and it is given no new ones. */
    uint32_t chunk_count;
    uint32_t free_count;
    uint64_t free_chunks[MOST_CHUNKS_IN_A_SLAB / 64];
    TAILQ_ENTRY(borrowed_slab) link;
};

TAILQ_HEAD(borrowed_slab_list, borrowed_slab);

/* All that is borrowed from one lender. The counts leave out void borrowed slabs. */
struct slab_set {
    uint32_t chunk_bytes;
    /* Partly used slabs come first, so that empty ones stay empty and can be returned. */
    struct borrowed_slab_list with_room;
    struct borrowed_slab_list filled;
    struct borrowed_slab_list emptying;
    struct borrowed_slab_list voided;
    uint64_t free_bytes; /* In `with_room`. */
    uint64_t used_bytes;
};

void slab_set_init(struct slab_set *slabs, uint32_t chunk_bytes);

/* Takes over a zeroed borrowed slab from malloc(), whose loan is filled in. */
void slab_set_add(struct slab_set *slabs, struct borrowed_slab *borrowed, uint64_t slab_bytes);

/* There must be a free chunk. */
struct borrowed_slab *slab_set_take(struct slab_set *slabs, uint32_t *offset);
void slab_set_give(struct slab_set *slabs, struct borrowed_slab *borrowed, uint32_t offset);

/* An empty borrowed slab without which `keep` bytes would still be free, or NULL. */
struct borrowed_slab *slab_set_surplus(const struct slab_set *slabs, uint64_t keep);

/* Hands an empty borrowed slab back to the caller. */
void slab_set_remove(struct slab_set *slabs, struct borrowed_slab *borrowed);

/* Has up to `count` of the sparsest borrowed slabs emptied, and returns how many. */
uint64_t slab_set_empty_sparsest(struct slab_set *slabs, uint64_t count);

/* Puts those that are still being emptied back to use. */
void slab_set_reopen(struct slab_set *slabs);

/* Makes every borrowed slab void. Each is freed when its last chunk is given back. */
void slab_set_void(struct slab_set *slabs);
