#include "store/write/stripe_sender.h"

#include "store/store.h"

#include <errno.h>

#define LONGEST_WAIT (100 * MILLISECOND)
enum {
    FEWEST_STRIPE_BUFFERS = 4
};

int stripe_sender_open(struct stripe_sender *sender, struct repair *repair, struct error *error)
{
    struct store *store = repair->store;
    size_t bytes = (size_t)store->shape.width * store->shape.chunk_bytes;
    sender->repair = repair;
    if (store_server_count(store) > 0 || pool_disk(store->pool))
        sender->stripe_buffer_count =
            (uint32_t)max_u64(MOST_STRIPE_BUFFERS / store->shape.width, FEWEST_STRIPE_BUFFERS);

    int status = io_context_open(&sender->io, store, sender->stripe_buffer_count * bytes,
                                 MOST_STRIPE_BUFFERS, error);
    if (status < 0)
        return status;
    for (size_t i = 0; i < sender->stripe_buffer_count; i++)
        sender->stripe_buffers[i].bytes = arena_memory(sender->io.arena) + i * bytes;
    return store->shape.parity ? coder_open(store->settings->redundancy, store->settings->coder,
                                            &sender->coder, error)
                               : 0;
}

void stripe_sender_close(struct stripe_sender *sender)
{
    io_context_close(&sender->io);
    coder_close(sender->coder);
}

static struct stripe *stripe_of(const struct stripe_sender *sender,
                                const struct stripe_buffer *buffer)
{
    return catalog_stripe(&sender->io.store->catalog, buffer->stripe);
}

/*
 * Sends each chunk that is neither confirmed nor on its way, elsewhere if need be. False if one has
 * a new place that cannot be reached yet, as on a server that has only just come back.
 */
static bool dispatch(struct stripe_sender *sender, struct stripe_buffer *buffer)
{
    struct io_context *io = &sender->io;
    const struct shape *shape = &io->store->shape;
    struct place *places = stripe_of(sender, buffer)->places;
    bool is_complete = true;
    for (uint32_t i = 0; i < shape->width; i++) {
        if (((buffer->flying | buffer->confirmed) & bit(i)) ||
            (i >= shape->data && places_have_data_on_disk(places, *shape)))
            continue;
        if (io_context_reach(io, &places[i]) < REACH_SLOW &&
            !pool_replace(io->store->pool, places, i))
            continue;
        if (io_context_reach(io, &places[i]) < REACH_SLOW) {
            is_complete = false;
            continue;
        }
        buffer->transfers[i] =
            (struct transfer){.kind = TRANSFER_WRITE,
                              .length = buffer->length,
                              .buffer = buffer->bytes + (size_t)i * shape->chunk_bytes,
                              .owner = buffer};
        io_context_submit(io, &buffer->transfers[i], &places[i], 0);
        buffer->flying |= 1U << i;
    }
    return is_complete;
}

void stripe_sender_send(struct stripe_sender *sender, struct stripe_buffer *buffer, uint32_t filled)
{
    const struct shape *shape = &sender->io.store->shape;
    buffer->length = (uint32_t)min_u64(filled, shape->chunk_bytes);
    buffer->flying = buffer->confirmed = 0;
    /* Gaps keep what the buffer held before. They are sent as they were coded, so that is sound. */
    if (sender->coder)
        coder_encode(sender->coder, (struct batch){&buffer->bytes, 1, shape->chunk_bytes});
    sender->sent_count++;
    io_context_refresh(&sender->io);
    dispatch(sender, buffer);
}

static void finish(struct stripe_sender *sender, struct stripe_buffer *buffer)
{
    struct store *store = sender->io.store;
    struct stripe *stripe = stripe_of(sender, buffer);
    for (uint32_t i = 0; i < store->shape.width; i++)
        if (!(buffer->confirmed & bit(i)))
            pool_give(store->pool, &stripe->places[i]);
    catalog_drop_local(&store->catalog, buffer->stripe);
    repair_check(sender->repair, stripe);
    catalog_unpin(&store->catalog, buffer->stripe);
    buffer->stripe = buffer->length = 0;
    sender->sent_count--;
}

static void advance(struct stripe_sender *sender, struct stripe_buffer *buffer)
{
    struct store *store = sender->io.store;
    const struct stripe *stripe = stripe_of(sender, buffer);
    if (buffer->flying)
        return;
    /* A server that has gone away since it confirmed its chunk cannot be counted on. */
    buffer->confirmed &= io_context_chunks_within(&sender->io, stripe, REACH_SLOW);
    if (!dispatch(sender, buffer) || buffer->flying)
        return;
    uint32_t safe = bit_count(buffer->confirmed);
    if (safe == store->shape.width || places_have_data_on_disk(stripe->places, store->shape) ||
        safe >= pool_least_width(store->pool))
        finish(sender, buffer);
}

static void note_written(struct stripe_sender *sender, const struct transfer *transfer)
{
    struct stripe_buffer *buffer = transfer->owner;
    struct pool *pool = sender->io.store->pool;
    uint32_t chunk = (uint32_t)(transfer - buffer->transfers);
    struct place *place = &stripe_of(sender, buffer)->places[chunk];
    buffer->flying &= ~(1U << chunk);
    if (!transfer->failed) {
        buffer->confirmed |= 1U << chunk;
    } else if (place_is_on_disk(place)) {
        pool_report_disk(pool, disk_queue_last_failure(sender->io.disk));
        pool_give(pool, place);
    }
}

void stripe_sender_maintain(struct stripe_sender *sender)
{
    for (const struct transfer *done = io_context_reap(&sender->io); done; done = done->next)
        note_written(sender, done);
    for (uint32_t i = 0; i < sender->stripe_buffer_count; i++)
        if (sender->stripe_buffers[i].length > 0)
            advance(sender, &sender->stripe_buffers[i]);
}

/* Only a server that the others have left behind is given up: they may all be slow. */
static void await_progress(struct stripe_sender *sender)
{
    const struct shape *shape = &sender->io.store->shape;
    uint64_t laggards = 0;
    for (const struct stripe_buffer *buffer = sender->stripe_buffers;
         buffer < sender->stripe_buffers + sender->stripe_buffer_count; buffer++) {
        if (buffer->length == 0 || bit_count(buffer->confirmed) < shape->data)
            continue;
        for (uint32_t rest = buffer->flying; rest; rest &= rest - 1)
            laggards |= bit(stripe_of(sender, buffer)->places[__builtin_ctz(rest)].lender);
    }
    io_context_cut_stalled(&sender->io, laggards);
    io_context_wait(&sender->io, -1, IO_CONTEXT_TICK_MS);
}

static int explain_delay(struct stripe_sender *sender, struct error *error)
{
    const struct stripe_buffer *late = sender->stripe_buffers;
    while (late->length == 0)
        late++;
    return io_context_explain(&sender->io, stripe_of(sender, late), -EBUSY, error);
}

static bool is_sending(const struct stripe_sender *sender)
{
    for (uint32_t i = 0; i < sender->stripe_buffer_count; i++)
        if (sender->stripe_buffers[i].flying)
            return true;
    return false;
}

/* A disk that is merely slow is waited for, since nothing could take its place. */
static int await_fewer_than(struct stripe_sender *sender, uint32_t count, struct error *error)
{
    stripe_sender_maintain(sender);
    for (uint64_t start = clock_now(); sender->sent_count >= count;
         stripe_sender_maintain(sender)) {
        int status = is_sending(sender) ? 0 : pool_check_room(sender->io.store->pool, error);
        if (status < 0)
            return status;
        if (clock_now() - start > LONGEST_WAIT && !io_context_awaits_disk(&sender->io))
            return explain_delay(sender, error);
        await_progress(sender);
    }
    return 0;
}

int stripe_sender_claim(struct stripe_sender *sender, struct stripe_buffer **buffer,
                        struct error *error)
{
    int status = await_fewer_than(sender, sender->stripe_buffer_count, error);
    for (*buffer = sender->stripe_buffers; status == 0 && (*buffer)->stripe != 0;)
        ++*buffer;
    return status;
}

int stripe_sender_flush(struct stripe_sender *sender, struct error *error)
{
    return await_fewer_than(sender, 1, error);
}
