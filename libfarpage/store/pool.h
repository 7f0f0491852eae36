#pragma once

#include "base/settings.h"
#include "net/channel.h"
#include "store/lender.h"

#include <stdint.h>

enum {
    CHUNK_BYTES = MAX_TRANSFER_BYTES
};

/*
 * The job's borrowed slabs, cut into chunks. A thread per lender borrows ahead of need and returns
 * what has fallen empty, so that writing never waits for a healthy server's CPU.
 */
struct pool;

/* A chunk's home. */
struct place {
    struct lease *lease;
    uint32_t lender; /* Index into the pool's lenders. */
    uint32_t offset; /* In the slab. */
};

/* With no servers in the settings, the one lender is local memory, up to `embedded_capacity`. */
int pool_open(const struct settings *settings, uint64_t embedded_capacity, struct pool **pool,
              struct error *error);

/* Close all channels to its lenders first. */
void pool_close(struct pool *pool);

uint32_t pool_lender_count(const struct pool *pool);
const struct lender *pool_lender(const struct pool *pool, uint32_t index);
const struct loan *place_loan(const struct place *place);

/*
 * Takes a chunk and leaves `spare` free ones with its lender. -ENOSPC: every lender is full.
 * -EAGAIN: a server is slow to lend, and `error` holds what to say if that lasts for its timeout.
 */
int pool_take(struct pool *pool, uint32_t spare, struct place *place, struct error *error);
void pool_give(struct pool *pool, const struct place *place);

/* Whether some server is slow to answer a request for a slab, or the return of one. */
bool pool_is_overdue(struct pool *pool);
