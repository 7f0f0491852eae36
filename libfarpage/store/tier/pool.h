#pragma once

#include "store/tier/slab_set.h"
#include "store/tier/tier.h"

/*
 * The job's lenders: what it has borrowed of each, and how each fares. A thread per lender borrows
 * ahead of need, returns what has fallen empty and reconnects, so no other waits for any of that.
 */
struct pool;

/* A chunk's home. */
struct place {
    struct borrowed_slab *borrowed; /* NULL: the chunk is kept nowhere. */
    uint32_t lender;                /* A server's index, LENDER_DISK or LENDER_MEMORY. */
    uint32_t offset;                /* In the slab. */
};

static inline bool place_is_lost(const struct place *place)
{
    return !place->borrowed || place->borrowed->is_void;
}

static inline bool place_is_on_disk(const struct place *place)
{
    return place->lender == LENDER_DISK;
}

/* Such a stripe needs no parities. */
static inline bool places_have_data_on_disk(const struct place *places, struct shape shape)
{
    uint32_t count = 0;
    while (count < shape.data && place_is_on_disk(&places[count]))
        count++;
    return count == shape.data;
}

/*
 * Succeeds once enough servers for the redundancy have answered. With no servers in the settings,
 * memory lends too, up to `memory_capacity`.
 */
int pool_open(const struct settings *settings, uint64_t memory_capacity, struct pool **pool,
              struct error *error);

/* Undock from it first. */
void pool_close(struct pool *pool);

const struct lender *pool_lender(struct pool *pool, uint32_t index);
struct disk_file *pool_disk(struct pool *pool); /* NULL if the job has none. */

struct pool_usage {
    _Atomic uint64_t held[TIERS]; /* The bytes in chunks that are in use. */
    _Atomic uint64_t peak[TIERS];
    _Atomic uint64_t peak_total;
    _Atomic uint64_t outages;
};

const struct pool_usage *pool_usage(const struct pool *pool);

/* Chunks on each lender that only compaction may take, so that a full store can be squeezed. */
enum {
    COMPACTION_SPARE = 2
};

/*
 * Places a stripe, each chunk on a server of its own or else on the disk, and leaves `spare` free
 * chunks with each. -ENOSPC: too many lenders are full. -EAGAIN: too many are down, and `error`
 * holds what to say if that lasts.
 */
int pool_take(struct pool *pool, uint32_t spare, struct place *places, struct error *error);
int pool_take_memory(struct pool *pool, uint32_t spare, struct place *place, struct error *error);

/* Fails as pool_take() would with no spare. */
int pool_check_room(struct pool *pool, struct error *error);

/* The chunks that a stripe must have if nothing takes the others. Only lost servers excuse one. */
uint32_t pool_least_width(struct pool *pool);

/*
 * Moves one chunk of a stripe to another server or to the disk, if one has room. False if
 * its place is still out of reach.
 */
bool pool_replace(struct pool *pool, struct place *places, uint32_t chunk);

/* Marks the borrowed slabs to be emptied, in place of those so far. False if there are none. */
bool pool_choose_sparse_slabs(struct pool *pool);

/* Leaves the place empty. A server that is away is given nothing until old writes cannot land. */
void pool_give(struct pool *pool, struct place *place);

/* What repair goes by. Servers are masks. */
struct pool_view {
    uint64_t holding; /* These have chunks of the job. */
    uint64_t away;
    uint64_t gone;        /* Away for too long to wait for. */
    uint64_t leaving;     /* Chunks should move off these, and can. */
    uint32_t width;       /* The chunks that a new stripe would have on servers. */
    uint32_t roomy_width; /* The same, without those that have refused to lend more. */
    uint32_t changes;
    bool lacks_spare; /* Stripes stay short even when the servers that are only late answer. */
};

/* Call it a few times a second: it also gives up on servers that leave their lender thread waiting,
 * and warns when the disk first stands in for them. */
struct pool_view pool_look(struct pool *pool);

/* Whether slabs are short only until some server answers. */
bool pool_is_starving(struct pool *pool);

/* Says why these servers keep the job from going on, and returns `code`. -ESTALE: for good. */
int pool_explain(struct pool *pool, uint64_t lenders, int code, struct error *error);

/* The servers whose port has long refused connections, so that their pages are gone. No lock. */
uint64_t pool_dead(const struct pool *pool);

/* Whether to tell the user of a wait that has lasted so long. True once a minute at most. */
bool pool_may_report_wait(struct pool *pool, uint64_t waited);

/* Writes their names, with commas. */
void pool_name(struct pool *pool, uint64_t lenders, char *text, size_t size);

/* After this, a connection is given up for a new one. */
uint64_t pool_longest_silence(const struct pool *pool);

void pool_distrust(struct pool *pool, uint32_t lender);

/* A write has failed with that -errno, so the disk is given nothing for a while. */
void pool_report_disk(struct pool *pool, int code);

/* Counts the times that a server went away, came back or lost its slabs. It takes no lock. */
uint32_t pool_changes(const struct pool *pool);

/* One thread's channel to one server. The server's lender thread replaces it after an outage. */
struct server_channel {
    uint32_t lender;
    struct arena *arena;
    uint32_t depth;
    struct channel *channel; /* NULL while the server is away. */
    uint32_t epoch;
    struct channel *fresh; /* The rest is the pool's. */
    LIST_ENTRY(server_channel) link;
};

/* The first three fields are filled in. It opens the first channel. */
int pool_add_channel(struct pool *pool, struct server_channel *channel, struct error *error);
void pool_remove_channel(struct pool *pool, struct server_channel *channel);

/* Brings a server channel up to date. Returns its old channel if that is to be closed. */
struct channel *pool_refresh(struct pool *pool, struct server_channel *channel);

/* The server channel has failed. `cause` is NULL if it fell silent. */
void pool_report(struct pool *pool, const struct server_channel *channel,
                 const struct error *cause);

/* `lacks_chunks`: the caller knows of stripes that do. */
struct store_health pool_health(struct pool *pool, bool lacks_chunks);
