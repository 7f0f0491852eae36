#pragma once

#include "store/holdings.h"

/*
 * The job's servers: what it has borrowed of each, and how each fares. A thread per server borrows
 * ahead of need, returns what has fallen empty and reconnects, so no other waits for any of that.
 */
struct pool;

/* A chunk's home. */
struct place {
    struct lease *lease; /* NULL: the chunk is kept nowhere. */
    uint32_t lender;     /* Index into the pool's lenders. */
    uint32_t offset;     /* In the slab. */
};

static inline bool place_is_lost(const struct place *place)
{
    return !place->lease || place->lease->is_void;
}

/* With no servers in the settings, the one lender is local memory, up to `embedded_capacity`. */
int pool_open(const struct settings *settings, uint64_t embedded_capacity, struct pool **pool,
              struct error *error);

/* Undock from it first. */
void pool_close(struct pool *pool);

const struct lender *pool_lender(const struct pool *pool, uint32_t index);

/* Chunks on each lender that only compaction may take, so that a full store can be squeezed. */
enum {
    COMPACTION_SPARE = 2
};

/*
 * Places a stripe, each chunk on a lender of its own, and leaves `spare` free chunks with each.
 * While servers are down, parities go without. -ENOSPC: too many lenders are full. -EAGAIN: too
 * many are down, and `error` holds what to say if that lasts.
 */
int pool_take(struct pool *pool, uint32_t spare, struct place *places, struct error *error);

/* Moves one chunk of a stripe to a lender that has room at hand, if there is one. */
void pool_replace(struct pool *pool, struct place *places, uint32_t chunk);

/* Leaves the place empty. A server that is away is given nothing until old writes cannot land. */
void pool_give(struct pool *pool, struct place *place);

/* What repair goes by. Servers are masks. */
struct pool_view {
    uint64_t holding; /* These have chunks of the job. */
    uint64_t away;
    uint64_t gone;    /* Away for too long to wait for. */
    uint64_t leaving; /* Chunks should move off these, and can. */
    uint32_t width;   /* The chunks that a new stripe would have. */
    uint32_t changes;
    bool lacks_spare; /* Stripes stay short even when the servers that are only late answer. */
};

/* Call it a few times a second: it also gives up on servers that leave their keeper waiting. */
struct pool_view pool_look(struct pool *pool);

/* Whether slabs are short only until some server answers. */
bool pool_is_starving(struct pool *pool);

/*
 * Says why these servers keep the job from going on, and returns `code`. -ESTALE: for good.
 * `is_short`: the stripe in question never had all its chunks.
 */
int pool_explain(struct pool *pool, uint64_t lenders, bool is_short, int code, struct error *error);

/* Writes their names, with commas. */
void pool_name(const struct pool *pool, uint64_t lenders, char *text, size_t size);

/* After this, a connection is given up for a new one. */
uint64_t pool_longest_silence(const struct pool *pool);

void pool_distrust(struct pool *pool, uint32_t lender);

/* Counts the times that a server went away, came back or lost its slabs. It takes no lock. */
uint32_t pool_changes(const struct pool *pool);
uint64_t pool_outages(const struct pool *pool);

/* One thread's channel to one server. The server's keeper replaces it after an outage. */
struct dock {
    uint32_t lender;
    struct arena *arena;
    uint32_t depth;
    struct channel *channel; /* NULL while the server is away. */
    uint32_t epoch;
    struct channel *fresh; /* The rest is the pool's. */
    LIST_ENTRY(dock) link;
};

/* The first three fields are filled in. It opens the first channel. */
int pool_dock(struct pool *pool, struct dock *dock, struct error *error);
void pool_undock(struct pool *pool, struct dock *dock);

/* Brings a dock up to date. Returns its old channel if that is of no more use, to be closed. */
struct channel *pool_refresh(struct pool *pool, struct dock *dock);

/* The dock's channel has failed. `cause` is NULL if it fell silent. */
void pool_report(struct pool *pool, const struct dock *dock, const struct error *cause);
