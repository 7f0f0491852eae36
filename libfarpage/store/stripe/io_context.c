#include "store/stripe/io_context.h"

#include "base/clock.h"

#include <poll.h>

/*
 * A slow server is only read around. A stalled one loses its connections, and with them writes
 * that must go elsewhere and later move back, so that waits as long as a fault can be made to.
 */
#define SLOW_AFTER (10 * MILLISECOND)
#define STALLED_AFTER (60 * MILLISECOND)
enum {
    SLOW_AFTER_USUAL_WAITS = 4,
    STALLED_AFTER_USUAL_WAITS = 8,
    AWAY_AFTER_USUAL_WAITS = 32,
    WAITS_REMEMBERED = 16,
};

int lane_open(struct lane *lane, struct store *store, size_t arena_bytes, uint32_t depth,
              struct error *error)
{
    *lane = (struct lane){.store = store, .usual_wait = STALLED_AFTER / STALLED_AFTER_USUAL_WAITS};
    int status = codec_init(&lane->codec, &store->keys, store->settings, error);
    if (status < 0)
        return status;
    status = arena_create(arena_bytes, &lane->arena);
    if (status < 0)
        return error_set(error, status, "out of memory");

    if (pool_disk(store->pool))
        status = disk_queue_open(pool_disk(store->pool), store->readers_roam, &lane->disk, error);
    while (status == 0 && lane->dock_count < store->settings->servers.count) {
        struct dock *dock = &lane->docks[lane->dock_count];
        *dock = (struct dock){.lender = lane->dock_count, .arena = lane->arena, .depth = depth};
        status = pool_dock(store->pool, dock, error);
        lane->dock_count += status == 0;
    }
    return status;
}

void lane_close(struct lane *lane)
{
    for (uint32_t i = 0; i < lane->dock_count; i++)
        pool_undock(lane->store->pool, &lane->docks[i]);
    if (lane->disk)
        disk_queue_close(lane->disk);
    if (lane->arena)
        arena_destroy(lane->arena);
    codec_destroy(&lane->codec);
}

static struct transfer **end_of(struct transfer **chain)
{
    while (*chain)
        chain = &(*chain)->next;
    return chain;
}

void lane_refresh(struct lane *lane)
{
    uint32_t changes = pool_changes(lane->store->pool);
    if (changes == lane->changes_seen)
        return;
    lane->changes_seen = changes;
    for (uint32_t i = 0; i < lane->dock_count; i++) {
        struct channel *old = pool_refresh(lane->store->pool, &lane->docks[i]);
        if (old) {
            *end_of(&lane->failed) = channel_abandon(old);
            lane->slow &= ~bit(i);
        }
    }
}

enum reach lane_reach(const struct lane *lane, const struct place *place)
{
    if (place_is_lost(place))
        return REACH_LOST;
    if (place->lender >= LENDER_DISK)
        return REACH_PROMPT;
    if (!lane->docks[place->lender].channel)
        return REACH_AWAY;
    return lane->slow & bit(place->lender) ? REACH_SLOW : REACH_PROMPT;
}

uint32_t lane_chunks_within(const struct lane *lane, const struct stripe *stripe, enum reach least)
{
    uint32_t chunks = 0;
    for (uint32_t i = 0; i < lane->store->shape.width; i++)
        chunks |= (uint32_t)(lane_reach(lane, &stripe->places[i]) >= least) << i;
    return chunks;
}

uint64_t lane_obstacles(const struct lane *lane, const struct stripe *stripe)
{
    uint64_t lenders = 0;
    for (const struct place *place = stripe->places;
         place < stripe->places + lane->store->shape.width; place++)
        if (place->lease && (!lane->store->shape.parity || lane_reach(lane, place) != REACH_PROMPT))
            lenders |= bit(place->lender);
    return lenders;
}

int lane_explain(const struct lane *lane, const struct stripe *stripe, int code,
                 struct error *error)
{
    return pool_explain(lane->store->pool, lane_obstacles(lane, stripe), code, error);
}

void lane_submit(struct lane *lane, struct transfer *transfer, const struct place *place,
                 uint32_t offset)
{
    transfer->slab = place->lease->loan.slab;
    transfer->offset = place->offset + offset;
    if (place_is_on_disk(place))
        disk_queue_submit(lane->disk, transfer);
    else
        channel_submit(lane->docks[place->lender].channel, transfer);
}

bool lane_awaits_disk(const struct lane *lane)
{
    return lane->disk && disk_queue_is_busy(lane->disk);
}

static bool is_busy(const struct dock *dock)
{
    return dock->channel && channel_outstanding(dock->channel) > 0;
}

static bool has_waited(const struct lane *lane, const struct dock *dock, uint64_t least,
                       uint64_t usual_waits)
{
    return channel_last_wait(dock->channel) > max_u64(least, usual_waits * lane->usual_wait);
}

static struct transfer *reap_dock(struct lane *lane, struct dock *dock)
{
    struct pool *pool = lane->store->pool;
    struct transfer *done;
    struct error error;
    int count = channel_reap(dock->channel, &done, &error);
    if (count < 0) {
        pool_report(pool, dock, &error);
    } else if (count > 0) {
        lane->slow &= ~bit(dock->lender);
        /* One long wait must not excuse the next. */
        uint64_t wait =
            min_u64(channel_last_wait(dock->channel),
                    max_u64(STALLED_AFTER, STALLED_AFTER_USUAL_WAITS * lane->usual_wait));
        lane->usual_wait = (lane->usual_wait * (WAITS_REMEMBERED - 1) + wait) / WAITS_REMEMBERED;
    } else if (has_waited(lane, dock, SLOW_AFTER, SLOW_AFTER_USUAL_WAITS)) {
        lane->slow |= bit(dock->lender);
        if (has_waited(lane, dock, pool_longest_silence(pool), AWAY_AFTER_USUAL_WAITS))
            pool_report(pool, dock, NULL);
    }
    return done;
}

struct transfer *lane_reap(struct lane *lane)
{
    struct transfer *done = lane_awaits_disk(lane) ? disk_queue_reap(lane->disk) : NULL;
    struct transfer **end = end_of(&done);
    for (uint32_t i = 0; i < lane->dock_count; i++) {
        if (!is_busy(&lane->docks[i]))
            continue;
        *end = reap_dock(lane, &lane->docks[i]);
        end = end_of(end);
    }
    lane_refresh(lane);
    *end = lane->failed;
    lane->failed = NULL;
    return done;
}

void lane_cut_stalled(struct lane *lane, uint64_t lenders)
{
    for (lenders &= lane->slow; lenders; lenders &= lenders - 1) {
        const struct dock *dock = &lane->docks[__builtin_ctzll(lenders)];
        if (has_waited(lane, dock, STALLED_AFTER, STALLED_AFTER_USUAL_WAITS))
            pool_report(lane->store->pool, dock, NULL);
    }
    lane_refresh(lane);
}

void lane_wait(struct lane *lane, int descriptor, int timeout_ms)
{
    struct pollfd watched[MAX_SERVERS + 2];
    watched[0] = (struct pollfd){.fd = descriptor, .events = POLLIN};
    nfds_t count = 1;
    for (const struct dock *dock = lane->docks; dock < lane->docks + lane->dock_count; dock++) {
        if (!is_busy(dock))
            continue;
        if (!channel_prepare_wait(dock->channel))
            return;
        watched[count++] = (struct pollfd){channel_descriptor(dock->channel), POLLIN, 0};
    }
    if (count > 1)
        timeout_ms =
            sooner(timeout_ms, lane->store->shape.parity ? LANE_TICK_MS : PATIENCE_TICK_MS);
    if (lane_awaits_disk(lane)) {
        watched[count] = (struct pollfd){disk_queue_prepare_wait(lane->disk), POLLIN, 0};
        if (watched[count++].fd < 0)
            return;
    }
    if (!lane->failed)
        poll(watched, count, timeout_ms);
}
