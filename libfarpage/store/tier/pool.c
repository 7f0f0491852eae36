/* Places stripes in the pool. */

#include "store/tier/lender_state.h"

#include <errno.h>

#define LOOK_AGAIN_AFTER (10 * MILLISECOND)

const struct lender *pool_lender(struct pool *pool, uint32_t index)
{
    return &pool_lender_state(pool, index)->lender;
}

struct disk_file *pool_disk(struct pool *pool)
{
    return pool_lender(pool, LENDER_DISK)->disk;
}

const struct pool_usage *pool_usage(const struct pool *pool)
{
    return &pool->usage;
}

/* Servers, as masks. Those that are neither eligible nor down are full. */
struct field {
    uint64_t eligible;
    uint64_t ready; /* Eligible, with room at hand. */
    uint64_t down;
    struct candidate candidates[MAX_SERVERS];
};

static void survey(const struct pool *pool, uint32_t spare, struct field *field)
{
    field->eligible = field->ready = field->down = 0;
    for (uint32_t i = 0; i < pool->server_count; i++) {
        const struct lender_state *state = &pool->lender_states[i];
        field->candidates[i] = lender_state_as_candidate(state);
        if (lender_state_is_eligible(state, spare)) {
            field->eligible |= bit(i);
            field->ready |= lender_state_has_room(state, spare) ? bit(i) : 0;
        } else if (lender_state_is_away(state) || !state->is_full) {
            field->down |= bit(i);
        }
    }
}

static enum tier tier_of(uint32_t lender)
{
    return lender == LENDER_MEMORY ? TIER_MEMORY : lender == LENDER_DISK ? TIER_DISK : TIER_SERVERS;
}

static struct place take_chunk(struct pool *pool, uint32_t lender)
{
    struct lender_state *state = pool_lender_state(pool, lender);
    struct place place = {.lender = lender};
    place.borrowed = slab_set_take(&state->slab_set, &place.offset);
    lender_thread_prompt(state);

    struct pool_usage *usage = &pool->usage;
    enum tier tier = tier_of(lender);
    usage->held[tier] += pool->shape.chunk_bytes;
    usage->peak[tier] = max_u64(usage->peak[tier], usage->held[tier]);
    usage->peak_total =
        max_u64(usage->peak_total,
                usage->held[TIER_SERVERS] + usage->held[TIER_DISK] + usage->held[TIER_MEMORY]);
    return place;
}

static void give_chunk(struct pool *pool, struct place *place)
{
    if (!place->borrowed)
        return;
    struct lender_state *state = pool_lender_state(pool, place->lender);
    slab_set_give(&state->slab_set, place->borrowed, place->offset);
    lender_thread_prompt(state);
    pool->usage.held[tier_of(place->lender)] -= pool->shape.chunk_bytes;
    *place = (struct place){0};
}

/* False while one of them has yet to lend. */
static bool servers_are_ready(struct pool *pool, const struct field *field, uint64_t servers)
{
    pool->awaited = servers & ~field->ready;
    for (uint64_t rest = pool->awaited; rest; rest &= rest - 1)
        lender_thread_prompt(&pool->lender_states[__builtin_ctzll(rest)]);
    return !pool->awaited;
}

/* The local tier borrows nothing until it is first asked. */
static bool local_is_ready(struct lender_state *state, uint32_t spare)
{
    state->is_in_use = true;
    lender_thread_prompt(state);
    return lender_state_has_room(state, spare);
}

/* How a stripe is shared out. */
struct split {
    uint32_t on_servers;
    uint32_t on_disk;
};

/*
 * This machine fails only together with the job. So a chunk is as safe on the disk as on a server,
 * and a stripe whose data is all there needs no parities. False if there is no safe way.
 */
static bool find_split(struct pool *pool, const struct field *field, uint32_t spare,
                       struct split *split)
{
    const struct shape *shape = &pool->shape;
    uint32_t servers = (uint32_t)min_u64(bit_count(field->eligible), shape->width);
    *split = servers >= shape->data ? (struct split){servers, shape->width - servers}
                                    : (struct split){0, shape->data};
    if (split->on_disk == 0 ||
        lender_state_is_eligible(pool_lender_state(pool, LENDER_DISK), spare + split->on_disk - 1))
        return true;
    split->on_disk = 0;
    return split->on_servers >= lender_states_least_width(pool);
}

static int explain_shortage(struct pool *pool, const struct field *field, struct error *error)
{
    const struct lender_state *disk = pool_lender_state(pool, LENDER_DISK);
    uint64_t not_full = field->eligible | field->down;
    bool some_are_full = bit_count(not_full) < pool->server_count || pool->server_count == 0;
    if (!some_are_full ||
        bit_count(not_full & lender_states_not_lost(pool)) >= lender_states_least_width(pool))
        return lender_states_explain(pool, field->down, -EAGAIN, error);
    const struct lender_state *full = &pool->lender_states[__builtin_ctzll(~not_full)];
    if (full == disk)
        error_set(error, -ENOSPC, "%s", disk->why_full.text);
    else if (pool->shape.parity)
        error_set(error, -ENOSPC, "%s (--redundancy needs room on %u servers)", full->why_full.text,
                  pool->shape.width);
    else
        error_set(error, -ENOSPC, "%s%s", full->why_full.text,
                  pool->server_count > 1 ? " (and no other server has room)" : "");
    if (full != disk && disk->lender.disk)
        error_set(error, -ENOSPC, "%s; and %s", error->text, disk->why_full.text);
    return -ENOSPC;
}

/* False while one of the best lenders has yet to lend. */
static bool try_take(struct pool *pool, const struct field *field, struct split split,
                     uint32_t spare, struct place *places)
{
    uint32_t chosen[MAX_WIDTH];
    uint64_t taken = 0;
    for (uint32_t i = 0; i < split.on_servers; i++) {
        chosen[i] = (uint32_t)placement_choose(field->candidates, field->eligible, taken);
        taken |= bit(chosen[i]);
    }
    if (!servers_are_ready(pool, field, taken) ||
        (split.on_disk > 0 &&
         !local_is_ready(pool_lender_state(pool, LENDER_DISK), spare + split.on_disk - 1)))
        return false;

    /* Parities are never read, so the servers take turns at them, and the disk gets only those. */
    uint32_t turn = pool->stripes_placed++;
    for (uint32_t i = 0; i < pool->shape.width; i++) {
        if (i < split.on_servers)
            places[i] = take_chunk(pool, chosen[(i + turn) % split.on_servers]);
        else if (i < split.on_servers + split.on_disk)
            places[i] = take_chunk(pool, LENDER_DISK);
        else
            places[i] = (struct place){0};
    }
    return true;
}

int pool_take(struct pool *pool, uint32_t spare, struct place *places, struct error *error)
{
    struct field field;
    struct split split;
    bool has_room;
    SCOPED_MUTEX(&pool->lock);
    for (;; lender_state_wait(pool, &pool->answered, LOOK_AGAIN_AFTER)) {
        survey(pool, spare, &field);
        has_room = find_split(pool, &field, spare, &split);
        if (!has_room || try_take(pool, &field, split, spare, places))
            break;
    }
    pool->awaited = 0;
    return has_room ? 0 : explain_shortage(pool, &field, error);
}

int pool_check_room(struct pool *pool, struct error *error)
{
    struct field field;
    SCOPED_MUTEX(&pool->lock);
    survey(pool, 0, &field);
    return find_split(pool, &field, 0, &(struct split){0}) ? 0
                                                           : explain_shortage(pool, &field, error);
}

int pool_take_memory(struct pool *pool, uint32_t spare, struct place *place, struct error *error)
{
    struct lender_state *memory = pool_lender_state(pool, LENDER_MEMORY);
    SCOPED_MUTEX(&pool->lock);
    while (!local_is_ready(memory, spare) && !memory->is_full)
        lender_state_wait(pool, &pool->answered, LOOK_AGAIN_AFTER);
    if (!lender_state_has_room(memory, spare))
        return error_set(error, -ENOSPC, "%s", memory->why_full.text);
    *place = take_chunk(pool, LENDER_MEMORY);
    return 0;
}

/* The chunk belongs to a stripe that has been begun, so it may have the spare ones. */
static int choose_replacement(struct pool *pool, uint64_t taken)
{
    struct lender_state *disk = pool_lender_state(pool, LENDER_DISK);
    for (struct field field;; lender_state_wait(pool, &pool->answered, LOOK_AGAIN_AFTER)) {
        survey(pool, 0, &field);
        int server = placement_choose(field.candidates, field.eligible, taken);
        if (server >= 0 && servers_are_ready(pool, &field, bit((uint32_t)server)))
            return server;
        if (server < 0 && !lender_state_is_eligible(disk, 0))
            return -1;
        if (server < 0 && local_is_ready(disk, 0))
            return LENDER_DISK;
    }
}

bool pool_replace(struct pool *pool, struct place *places, uint32_t chunk)
{
    uint64_t taken = 0;
    SCOPED_MUTEX(&pool->lock);
    for (uint32_t i = 0; i < pool->shape.width; i++)
        if (i != chunk && !place_is_lost(&places[i]))
            taken |= bit(places[i].lender);
    int lender = choose_replacement(pool, taken);
    pool->awaited = 0;
    if (lender >= 0) {
        give_chunk(pool, &places[chunk]);
        places[chunk] = take_chunk(pool, (uint32_t)lender);
    }
    return !place_is_lost(&places[chunk]) &&
           !lender_state_is_away(pool_lender_state(pool, places[chunk].lender));
}

void pool_give(struct pool *pool, struct place *place)
{
    SCOPED_MUTEX(&pool->lock);
    give_chunk(pool, place);
}

bool pool_choose_sparse_slabs(struct pool *pool)
{
    bool any = false;
    SCOPED_MUTEX(&pool->lock);
    for (struct lender_state *state = pool->lender_states; state < pool_lender_states_end(pool);
         state++)
        any |= lender_choose_sparse_slabs(state);
    return any;
}
