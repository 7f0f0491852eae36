#include "store/read/rebuild.h"

size_t rebuilder_bytes(struct shape shape)
{
    return shape.parity ? (size_t)REBUILDS * shape.width * PAGE_BYTES : 0;
}

int rebuilder_open(struct rebuilder *rebuilder, struct io_context *io, uint8_t *memory,
                   struct error *error)
{
    const struct store *store = io->store;
    if (!store->shape.parity)
        return 0;
    rebuilder->io = io;
    rebuilder->memory = memory;
    for (size_t i = 0; i < REBUILDS; i++)
        rebuilder->rebuilds[i].chunks = memory + i * store->shape.width * PAGE_BYTES;
    return coder_open(store->settings->redundancy, CODER_CPU, &rebuilder->coder, error);
}

static uint8_t *chunk_bytes(const struct rebuild *rebuild, uint32_t chunk)
{
    return rebuild->chunks + (size_t)chunk * rebuild->location.length;
}

struct rebuild *rebuild_start(struct rebuilder *rebuilder, struct location location,
                              struct page_auth page_auth, uint32_t sources, void *owner)
{
    struct rebuild *rebuild = rebuilder->rebuilds;
    while (rebuild->owner || rebuild->flying)
        if (++rebuild == rebuilder->rebuilds + REBUILDS)
            return NULL;
    rebuild->owner = owner;
    rebuild->location = location;
    rebuild->page_auth = page_auth;
    rebuild->flying = sources;
    rebuild->arrived = 0;

    struct store *store = rebuilder->io->store;
    catalog_try_pin(&store->catalog, location.stripe);
    const struct stripe *stripe = catalog_stripe(&store->catalog, location.stripe);
    for (; sources; sources &= sources - 1) {
        uint32_t chunk = (uint32_t)__builtin_ctz(sources);
        rebuild->transfers[chunk] = (struct transfer){.kind = TRANSFER_READ,
                                                      .length = location.length,
                                                      .buffer = chunk_bytes(rebuild, chunk),
                                                      .owner = rebuild};
        io_context_submit(rebuilder->io, &rebuild->transfers[chunk], &stripe->places[chunk],
                          location.offset % store->shape.chunk_bytes);
    }
    return rebuild;
}

bool rebuilder_owns(const struct rebuilder *rebuilder, const struct transfer *transfer)
{
    return rebuilder->memory && transfer->buffer >= rebuilder->memory;
}

static const uint8_t *try_sources(struct rebuilder *rebuilder, struct rebuild *rebuild,
                                  uint32_t sources)
{
    uint32_t length = rebuild->location.length;
    uint32_t wanted = rebuild->location.offset / rebuilder->io->store->shape.chunk_bytes;
    coder_decode(rebuilder->coder, (struct batch){&rebuild->chunks, 1, length}, sources,
                 1U << wanted);
    const uint8_t *encoded = chunk_bytes(rebuild, wanted);
    return codec_decode(&rebuilder->io->codec, encoded, length, rebuild->page_auth,
                        rebuilder->scratch)
               ? encoded
               : NULL;
}

/* The first K did not do, so some of those that were left out are wrong. */
static void blame(struct store *store, const struct rebuild *rebuild, uint32_t left_out)
{
    struct stripe *stripe = catalog_stripe(&store->catalog, rebuild->location.stripe);
    store_note_damage(store, stripe);
    if (bit_count(left_out) == 1)
        pool_distrust(store->pool, stripe->places[__builtin_ctz(left_out)].lender);
}

/* Tries every K chunks that include the newest. The others have been tried before. */
static const uint8_t *decode(struct rebuilder *rebuilder, struct rebuild *rebuild, uint32_t newest)
{
    struct store *store = rebuilder->io->store;
    uint32_t earlier = rebuild->arrived & ~newest;
    if (bit_count(rebuild->arrived) < store->shape.data)
        return NULL;
    for (uint32_t others = earlier;; others = (others - 1) & earlier) {
        const uint8_t *encoded = bit_count(others) + 1 == store->shape.data
                                     ? try_sources(rebuilder, rebuild, others | newest)
                                     : NULL;
        if (encoded && others != earlier)
            blame(store, rebuild, earlier & ~others);
        if (encoded || others == 0)
            return encoded;
    }
}

enum rebuild_outcome rebuild_note(struct rebuilder *rebuilder, const struct transfer *transfer,
                                  const uint8_t **encoded)
{
    struct store *store = rebuilder->io->store;
    struct rebuild *rebuild = transfer->owner;
    uint32_t chunk = 1U << (transfer - rebuild->transfers);
    *encoded = NULL;
    if (!transfer->failed && rebuild->owner) {
        rebuild->arrived |= chunk;
        *encoded = decode(rebuilder, rebuild, chunk);
    }
    /* A chunk that the disk cannot read is as good as a wrong one, and is not asked for again. */
    const struct stripe *stripe = catalog_stripe(&store->catalog, rebuild->location.stripe);
    if (transfer->failed && place_is_on_disk(&stripe->places[__builtin_ctz(chunk)]))
        rebuild->arrived |= chunk;
    rebuild->flying &= ~chunk;
    if (!rebuild->flying)
        catalog_unpin(&store->catalog, rebuild->location.stripe);

    if (*encoded) {
        store->pages_rebuilt++;
        return REBUILD_DONE;
    }
    if (rebuild->flying || !rebuild->owner)
        return REBUILD_PENDING;
    return bit_count(rebuild->arrived) < store->shape.data ? REBUILD_SHORT : REBUILD_CORRUPT;
}
