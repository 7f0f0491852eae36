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

int io_context_open(struct io_context *io, struct store *store, size_t arena_bytes, uint32_t depth,
                    struct error *error)
{
    *io = (struct io_context){.store = store,
                              .arena_bytes = arena_bytes,
                              .usual_wait = STALLED_AFTER / STALLED_AFTER_USUAL_WAITS};
    int status = codec_init(&io->codec, &store->keys, store->settings, error);
    if (status < 0)
        return status;
    status = arena_create(arena_bytes, &io->arena);
    if (status < 0)
        return error_set(error, status, "out of memory");

    if (pool_disk(store->pool))
        status = disk_queue_open(pool_disk(store->pool), store->settings->channels_roam, &io->disk,
                                 error);
    while (status == 0 && io->server_channel_count < store->settings->servers.count) {
        struct server_channel *channel = &io->server_channels[io->server_channel_count];
        *channel = (struct server_channel){
            .lender = io->server_channel_count, .arena = io->arena, .depth = depth};
        status = pool_add_channel(store->pool, channel, error);
        io->server_channel_count += status == 0;
    }
    return status;
}

void io_context_close(struct io_context *io)
{
    for (uint32_t i = 0; i < io->server_channel_count; i++)
        pool_remove_channel(io->store->pool, &io->server_channels[i]);
    if (io->disk)
        disk_queue_close(io->disk);
    if (io->arena)
        arena_destroy(io->arena);
    codec_destroy(&io->codec);
}

static struct transfer **end_of(struct transfer **chain)
{
    while (*chain)
        chain = &(*chain)->next;
    return chain;
}

void io_context_refresh(struct io_context *io)
{
    uint32_t changes = pool_changes(io->store->pool);
    if (changes == io->changes_seen)
        return;
    io->changes_seen = changes;
    for (uint32_t i = 0; i < io->server_channel_count; i++) {
        struct channel *old = pool_refresh(io->store->pool, &io->server_channels[i]);
        if (old) {
            *end_of(&io->failed) = channel_abandon(old);
            io->slow &= ~bit(i);
        }
    }
}

enum reach io_context_reach(const struct io_context *io, const struct place *place)
{
    if (place_is_lost(place))
        return REACH_LOST;
    if (place->lender >= LENDER_DISK)
        return REACH_PROMPT;
    if (!io->server_channels[place->lender].channel)
        return REACH_AWAY;
    return io->slow & bit(place->lender) ? REACH_SLOW : REACH_PROMPT;
}

uint32_t io_context_chunks_within(const struct io_context *io, const struct stripe *stripe,
                                  enum reach least)
{
    uint32_t chunks = 0;
    for (uint32_t i = 0; i < io->store->shape.width; i++)
        chunks |= (uint32_t)(io_context_reach(io, &stripe->places[i]) >= least) << i;
    return chunks;
}

uint64_t io_context_obstacles(const struct io_context *io, const struct stripe *stripe)
{
    uint64_t lenders = 0;
    for (const struct place *place = stripe->places;
         place < stripe->places + io->store->shape.width; place++)
        if (place->borrowed &&
            (!io->store->shape.parity || io_context_reach(io, place) != REACH_PROMPT))
            lenders |= bit(place->lender);
    return lenders;
}

int io_context_explain(const struct io_context *io, const struct stripe *stripe, int code,
                       struct error *error)
{
    return pool_explain(io->store->pool, io_context_obstacles(io, stripe), code, error);
}

void io_context_submit(struct io_context *io, struct transfer *transfer, const struct place *place,
                       uint32_t offset)
{
    transfer->slab = place->borrowed->loan.slab;
    transfer->offset = place->offset + offset;
    if (place_is_on_disk(place))
        disk_queue_submit(io->disk, transfer);
    else
        channel_submit(io->server_channels[place->lender].channel, transfer);
}

bool io_context_awaits_disk(const struct io_context *io)
{
    return io->disk && disk_queue_is_busy(io->disk);
}

static bool is_busy(const struct server_channel *channel)
{
    return channel->channel && channel_outstanding(channel->channel) > 0;
}

static bool has_waited(const struct io_context *io, const struct server_channel *channel,
                       uint64_t least, uint64_t usual_waits)
{
    return channel_last_wait(channel->channel) > max_u64(least, usual_waits * io->usual_wait);
}

static struct transfer *reap_server_channel(struct io_context *io, struct server_channel *channel)
{
    struct pool *pool = io->store->pool;
    struct transfer *done;
    struct error error;
    int count = channel_reap(channel->channel, &done, &error);
    if (count < 0) {
        pool_report(pool, channel, &error);
    } else if (count > 0) {
        io->slow &= ~bit(channel->lender);
        /* One long wait must not excuse the next. */
        uint64_t wait = min_u64(channel_last_wait(channel->channel),
                                max_u64(STALLED_AFTER, STALLED_AFTER_USUAL_WAITS * io->usual_wait));
        io->usual_wait = (io->usual_wait * (WAITS_REMEMBERED - 1) + wait) / WAITS_REMEMBERED;
    } else if (has_waited(io, channel, SLOW_AFTER, SLOW_AFTER_USUAL_WAITS)) {
        io->slow |= bit(channel->lender);
        if (has_waited(io, channel, pool_longest_silence(pool), AWAY_AFTER_USUAL_WAITS))
            pool_report(pool, channel, NULL);
    }
    return done;
}

struct transfer *io_context_reap(struct io_context *io)
{
    struct transfer *done = io_context_awaits_disk(io) ? disk_queue_reap(io->disk) : NULL;
    struct transfer **end = end_of(&done);
    for (uint32_t i = 0; i < io->server_channel_count; i++) {
        if (!is_busy(&io->server_channels[i]))
            continue;
        *end = reap_server_channel(io, &io->server_channels[i]);
        end = end_of(end);
    }
    io_context_refresh(io);
    *end = io->failed;
    io->failed = NULL;
    return done;
}

void io_context_cut_stalled(struct io_context *io, uint64_t lenders)
{
    for (lenders &= io->slow; lenders; lenders &= lenders - 1) {
        const struct server_channel *channel = &io->server_channels[__builtin_ctzll(lenders)];
        if (has_waited(io, channel, STALLED_AFTER, STALLED_AFTER_USUAL_WAITS))
            pool_report(io->store->pool, channel, NULL);
    }
    io_context_refresh(io);
}

void io_context_wait(struct io_context *io, int descriptor, int timeout_ms)
{
    struct pollfd watched[MAX_SERVERS + 2];
    watched[0] = (struct pollfd){.fd = descriptor, .events = POLLIN};
    nfds_t count = 1;
    for (const struct server_channel *channel = io->server_channels;
         channel < io->server_channels + io->server_channel_count; channel++) {
        if (!is_busy(channel))
            continue;
        if (!channel_prepare_wait(channel->channel))
            return;
        watched[count++] = (struct pollfd){channel_descriptor(channel->channel), POLLIN, 0};
    }
    if (count > 1)
        timeout_ms =
            sooner(timeout_ms, io->store->shape.parity ? IO_CONTEXT_TICK_MS : PATIENCE_TICK_MS);
    if (io_context_awaits_disk(io)) {
        watched[count] = (struct pollfd){disk_queue_prepare_wait(io->disk), POLLIN, 0};
        if (watched[count++].fd < 0)
            return;
    }
    if (!io->failed)
        poll(watched, count, timeout_ms);
}
