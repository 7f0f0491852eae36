#include "net/session/channel.h"

#include "base/clock.h"
#include "net/transfer/data_path.h"

#include <assert.h>
#include <stdlib.h>

static_assert((int)MAX_TRANSFER_BYTES == (int)WIRE_MAX_TRANSFER_BYTES, "one request per transfer");

/*
 * Outstanding transfers form one list from `oldest`: first those started, then the urgent ones
 * that wait, then the rest.
 */
struct channel {
    const struct peer *peer;
    struct data_path *data_path;
    struct transfer *oldest;
    struct transfer *newest;
    struct transfer *first_waiting;
    struct transfer *last_ahead; /* The last that is started or urgent, or NULL. */
    uint32_t outstanding;
    uint32_t started;
    struct patience patience;
    uint64_t last_wait;
    int failure;
    struct error error;
};

int channel_open(struct link *link, struct arena *arena, uint32_t depth, struct channel **opened,
                 struct error *error)
{
    assert(depth > 0);
    struct channel *channel = calloc(1, sizeof *channel);
    if (!channel)
        return out_of_memory(error);
    channel->peer = link_peer(link);
    int status = link_open_data_path(link, arena, depth, &channel->data_path, error);
    if (status < 0)
        free(channel);
    else
        *opened = channel;
    return status;
}

void channel_close(struct channel *channel)
{
    channel->data_path->operations->close(channel->data_path);
    free(channel);
}

struct transfer *channel_abandon(struct channel *channel)
{
    struct transfer *outstanding = channel->outstanding > 0 ? channel->oldest : NULL;
    channel_close(channel);
    for (struct transfer *transfer = outstanding; transfer; transfer = transfer->next)
        transfer->failed = true;
    return outstanding;
}

void channel_submit(struct channel *channel, struct transfer *transfer)
{
    assert(transfer->length > 0 && transfer->length <= MAX_TRANSFER_BYTES);
    transfer->failed = false;
    if (channel->outstanding++ == 0) {
        channel->newest = NULL;
        patience_reset(&channel->patience);
    }
    struct transfer *previous = transfer->is_urgent ? channel->last_ahead : channel->newest;
    struct transfer **link = previous ? &previous->next : &channel->oldest;
    transfer->next = *link;
    *link = transfer;
    if (!transfer->next)
        channel->newest = transfer;
    if (channel->first_waiting == transfer->next)
        channel->first_waiting = transfer;
    if (transfer->is_urgent)
        channel->last_ahead = transfer;
}

static bool can_start(const struct channel *channel)
{
    return channel->first_waiting && channel->started < channel->data_path->depth;
}

static int advance(struct channel *channel)
{
    struct data_path *data_path = channel->data_path;
    for (; can_start(channel); channel->started++) {
        data_path->operations->start(data_path, channel->first_waiting);
        if (!channel->first_waiting->is_urgent)
            channel->last_ahead = channel->first_waiting;
        channel->first_waiting = channel->first_waiting->next;
    }

    int finished = data_path->operations->advance(data_path, &channel->error);
    bool too_long =
        channel->outstanding > 0 && patience_exhausted(&channel->patience, channel->peer->timeout);
    channel->last_wait = channel->patience.waited;
    return finished == 0 && too_long ? peer_silent(channel->peer, &channel->error) : finished;
}

static struct transfer *detach_oldest(struct channel *channel, uint32_t count)
{
    struct transfer *first = channel->oldest;
    struct transfer *last = first;
    for (uint32_t i = 1; i < count; i++)
        last = last->next;
    channel->oldest = last->next;
    last->next = NULL;
    if (channel->last_ahead == last)
        channel->last_ahead = NULL;

    channel->started -= count;
    channel->outstanding -= count;
    channel->patience.waited = 0;
    return first;
}

int channel_reap(struct channel *channel, struct transfer **done, struct error *error)
{
    int finished = channel->failure ? channel->failure : advance(channel);
    *done = finished > 0 ? detach_oldest(channel, (uint32_t)finished) : NULL;
    if (finished < 0) {
        channel->failure = finished;
        *error = channel->error;
    }
    return finished;
}

uint32_t channel_outstanding(const struct channel *channel)
{
    return channel->outstanding;
}

uint64_t channel_last_wait(const struct channel *channel)
{
    return channel->last_wait;
}

int channel_descriptor(const struct channel *channel)
{
    return channel->data_path->descriptor;
}

bool channel_prepare_wait(struct channel *channel)
{
    return !channel->failure && !can_start(channel) &&
           channel->data_path->operations->prepare_wait(channel->data_path);
}
