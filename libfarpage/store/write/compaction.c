#include "store/write/compaction.h"

enum {
    SAMPLE = 64,
    /* Stripes are kept so full that one new stripe takes several victims. */
    VICTIMS_AT_ONCE = 16,
    STRIPES_VISITED_AT_ONCE = 4096,
    /* A loop reads each page once in a pass, and a pass may be under way. */
    PASSES_UNTIL_STALE = 2,
    /* Gaps may take this part of what lives. Each halving about doubles the bytes rewritten. */
    LIVE_PER_GAP = 12,
    LIVE_PER_GAP_IN_MEMORY = 4,
};

#define TOLERATED_GAP_BYTES (4 * MIB)
#define SLAB_REVIEW_INTERVAL (500 * MILLISECOND)

static bool can_move(const struct compaction *compaction, const struct stripe *stripe)
{
    return stripe->members && stripe->live_bytes > 0 && repair_can_read(compaction->repair, stripe);
}

/* Returns 1 if it emptied the stripe. */
static int move(struct compaction *compaction, uint32_t victim, enum residence to, uint32_t spare,
                struct error *error)
{
    struct store *store = compaction->store;
    if (!victim || !catalog_try_pin(&store->catalog, victim))
        return 0;
    int status = rewriter_empty(compaction->rewriter, victim, &compaction->appenders[to], spare,
                                &store->pages_compacted, error);
    return status < 0 ? status : 1;
}

/* The sparsest of the next `sample` sealed stripes, or 0. */
static uint32_t pick_victim(struct compaction *compaction, enum residence residence,
                            uint32_t sample, uint32_t densest)
{
    const struct catalog *catalog = &compaction->store->catalog;
    uint32_t last = catalog->stripes.last;
    uint32_t victim = 0;
    uint32_t fewest = densest + 1;
    for (uint32_t seen = 0, looked = 0; seen < sample && looked < last; looked++) {
        compaction->victim_cursor = compaction->victim_cursor % last + 1;
        const struct stripe *stripe = catalog_stripe(catalog, compaction->victim_cursor);
        uint32_t live = stripe->live_bytes;
        if (!stripe->members || live == 0 || stripe->residence != residence)
            continue;
        seen++;
        if (live < fewest && can_move(compaction, stripe)) {
            fewest = live;
            victim = compaction->victim_cursor;
        }
    }
    return victim;
}

int compaction_force(struct compaction *compaction, enum residence residence, bool is_thorough,
                     struct error *error)
{
    /* Room for one page in each chunk is enough. */
    const struct shape *shape = &compaction->store->shape;
    uint32_t densest = shape->data_bytes - shape->data * (uint32_t)PAGE_BYTES;
    return move(compaction,
                pick_victim(compaction, residence, is_thorough ? UINT32_MAX : SAMPLE, densest),
                residence, 0, error);
}

/* Gaps in memory cost what is short. On a disk with room they cost less than rewriting does. */
static uint64_t tolerated_gaps(const struct store *store, enum residence residence, uint64_t live)
{
    const struct disk_file *disk = pool_disk(store->pool);
    if (residence == RESIDENCE_MEMORY)
        return max_u64(live / LIVE_PER_GAP_IN_MEMORY,
                       min_u64(TOLERATED_GAP_BYTES,
                               disk ? store->memory_share / LIVE_PER_GAP_IN_MEMORY : UINT64_MAX));
    uint64_t gaps = max_u64(TOLERATED_GAP_BYTES, live / LIVE_PER_GAP);
    if (!disk || store_server_count(store) > 0 || store->has_been_full)
        return gaps;
    uint64_t ample = disk->capacity / 4 * 3;
    return max_u64(gaps, min_u64(live, ample - min_u64(ample, live)));
}

static bool has_too_many_gaps(const struct store *store, enum residence residence)
{
    uint64_t live = store->catalog.live_bytes[residence];
    return store->catalog.stripe_counts[residence] * store->shape.data_bytes >
           live + tolerated_gaps(store, residence, live);
}

static int close_gaps(struct compaction *compaction, enum residence residence, struct error *error)
{
    /* Emptying a fuller stripe than this would free next to nothing. */
    struct store *store = compaction->store;
    uint32_t densest = store->shape.data_bytes / 8 * 7;
    int emptied = 0;
    for (; emptied < VICTIMS_AT_ONCE && has_too_many_gaps(store, residence); emptied++) {
        int status = move(compaction, pick_victim(compaction, residence, SAMPLE, densest),
                          residence, 0, error);
        if (status <= 0)
            return status;
        appender_maintain(&compaction->appenders[residence]);
    }
    return emptied > 0;
}

static bool is_in_emptying_slab(const struct store *store, const struct stripe *stripe)
{
    for (uint32_t i = 0; i < store->shape.width; i++)
        if (stripe->places[i].borrowed && stripe->places[i].borrowed->is_emptying)
            return true;
    return false;
}

static int empty_sparse_slabs(struct compaction *compaction, struct error *error)
{
    struct store *store = compaction->store;
    if (compaction->stripes_to_visit == 0) {
        uint64_t now = clock_now();
        if (now - compaction->slabs_chosen_at < SLAB_REVIEW_INTERVAL)
            return 0;
        compaction->slabs_chosen_at = now;
        if (pool_choose_sparse_slabs(store->pool))
            compaction->stripes_to_visit = store->catalog.stripes.last;
    }
    for (int i = 0; i < STRIPES_VISITED_AT_ONCE && compaction->stripes_to_visit > 0; i++) {
        uint32_t id = compaction->stripes_to_visit--;
        const struct stripe *stripe = catalog_stripe(&store->catalog, id);
        if (can_move(compaction, stripe) && is_in_emptying_slab(store, stripe)) {
            int status = move(compaction, id, stripe->residence, 0, error);
            return status < 0 ? status : 1;
        }
    }
    return compaction->stripes_to_visit > 0;
}

/* Its room is taken from the program, so a stripe in memory pays only while it is being read. */
static int move_to_disk(struct compaction *compaction, struct error *error)
{
    struct store *store = compaction->store;
    const struct catalog *catalog = &store->catalog;
    if (catalog->stripe_counts[RESIDENCE_MEMORY] == 0 || !pool_disk(store->pool))
        return 0;
    /* Compaction takes a stripe before it frees one. */
    bool is_over = catalog->stripe_counts[RESIDENCE_MEMORY] * store->shape.data_bytes >
                   store->memory_share + 2 * (uint64_t)store->shape.data_bytes;
    uint64_t now = store->pages_read;
    for (int i = 0; i < SAMPLE; i++) {
        compaction->memory_cursor = compaction->memory_cursor % catalog->stripes.last + 1;
        const struct stripe *stripe = catalog_stripe(catalog, compaction->memory_cursor);
        if (stripe->residence != RESIDENCE_MEMORY || !can_move(compaction, stripe))
            continue;
        if (!is_over && now <= stripe->read_at + PASSES_UNTIL_STALE * catalog->live_slots)
            continue;
        int status = pool_check_room(store->pool, error);
        return status < 0 ? status
                          : move(compaction, compaction->memory_cursor, RESIDENCE_SENT,
                                 COMPACTION_SPARE, error);
    }
    return 0;
}

/* Where there is no room, there is nothing to do until there is. */
static int add_outcome(int so_far, int status)
{
    return means_no_room(status) ? so_far : status < 0 ? status : so_far | status;
}

int compaction_maintain(struct compaction *compaction, struct error *error)
{
    int status = 0;
    for (enum residence residence = 0; residence < RESIDENCES && status >= 0; residence++)
        status = add_outcome(status, close_gaps(compaction, residence, error));
    if (status >= 0)
        status = add_outcome(status, empty_sparse_slabs(compaction, error));
    return status < 0 ? status : add_outcome(status, move_to_disk(compaction, error));
}
