#include "base/clock.h"
#include "store/parts.h"

#include <poll.h>

int lane_open(struct lane *lane, struct store *store, size_t arena_bytes, uint32_t depth,
              struct error *error)
{
    *lane = (struct lane){.store = store};
    int status = codec_init(&lane->codec, store->tag_key, store->settings->compress);
    if (status < 0)
        return error_set(error, status, "OpenSSL offers no Poly1305, which checks stored pages");
    status = arena_create(arena_bytes, &lane->arena);
    if (status < 0)
        return error_set(error, status, "out of memory");

    while (status == 0 && lane->channel_count < store_server_count(store)) {
        status = channel_open(pool_lender(store->pool, lane->channel_count)->link, lane->arena,
                              depth, &lane->channels[lane->channel_count], error);
        lane->channel_count += status == 0;
    }
    return status;
}

void lane_close(struct lane *lane)
{
    for (uint32_t i = 0; i < lane->channel_count; i++)
        channel_close(lane->channels[i]);
    if (lane->arena)
        arena_destroy(lane->arena);
    codec_destroy(&lane->codec);
}

int lane_reap(struct lane *lane, struct transfer **done, struct error *error)
{
    *done = NULL;
    for (uint32_t i = 0; i < lane->channel_count; i++) {
        /* A server that has died matters only once something is asked of it. */
        if (channel_outstanding(lane->channels[i]) == 0)
            continue;
        int count = channel_reap(lane->channels[i], done, error);
        if (count < 0)
            return count;
        for (; count > 0; count--)
            done = &(*done)->next;
        *done = NULL;
    }
    return 0;
}

void lane_wait(struct lane *lane, int descriptor, int timeout_ms)
{
    struct pollfd watched[MAX_SERVERS + 1] = {{.fd = descriptor, .events = POLLIN}};
    nfds_t count = 1;
    for (uint32_t i = 0; i < lane->channel_count; i++) {
        if (channel_outstanding(lane->channels[i]) == 0)
            continue;
        if (!channel_prepare_wait(lane->channels[i]))
            return;
        watched[count++] = (struct pollfd){channel_descriptor(lane->channels[i]), POLLIN, 0};
    }
    if (count > 1 && (timeout_ms < 0 || timeout_ms > PATIENCE_TICK_MS))
        timeout_ms = PATIENCE_TICK_MS;
    poll(watched, count, timeout_ms);
}

void lane_submit(struct lane *lane, struct transfer *transfer, const struct place *place,
                 uint32_t offset)
{
    transfer->slab = place_loan(place)->slab;
    transfer->offset = place->offset + offset;
    channel_submit(lane->channels[place->lender], transfer);
}
