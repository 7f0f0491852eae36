#include "store/write/stripe_sender.h"

#include "store/store.h"

#include <errno.h>

#define LONGEST_WAIT (100 * MILLISECOND)
enum {
    FEWEST_PARCELS = 4
};

static size_t parcel_bytes(struct shape shape)
{
    return (size_t)shape.width * shape.chunk_bytes;
}

int outbox_open(struct outbox *outbox, struct repair *repair, struct error *error)
{
    struct store *store = repair->store;
    size_t bytes = parcel_bytes(store->shape);
    outbox->repair = repair;
    if (store_server_count(store) > 0 || pool_disk(store->pool))
        outbox->parcel_count = (uint32_t)max_u64(MOST_PARCELS / store->shape.width, FEWEST_PARCELS);

    int status = lane_open(&outbox->lane, store, outbox->parcel_count * bytes, MOST_PARCELS, error);
    if (status < 0)
        return status;
    for (size_t i = 0; i < outbox->parcel_count; i++)
        outbox->parcels[i].bytes = arena_memory(outbox->lane.arena) + i * bytes;
    return store->shape.parity ? coder_open(store->settings->redundancy, store->settings->coder,
                                            &outbox->coder, error)
                               : 0;
}

void outbox_close(struct outbox *outbox)
{
    lane_close(&outbox->lane);
    if (outbox->coder)
        coder_close(outbox->coder);
}

uint64_t outbox_footprint(const struct outbox *outbox)
{
    return outbox->parcel_count * parcel_bytes(outbox->lane.store->shape);
}

static struct stripe *stripe_of(const struct outbox *outbox, const struct parcel *parcel)
{
    return catalog_stripe(&outbox->lane.store->catalog, parcel->stripe);
}

/* Sends each chunk that is neither confirmed nor on its way, elsewhere if need be. */
static void dispatch(struct outbox *outbox, struct parcel *parcel)
{
    struct lane *lane = &outbox->lane;
    const struct shape *shape = &lane->store->shape;
    struct place *places = stripe_of(outbox, parcel)->places;
    for (uint32_t i = 0; i < shape->width; i++) {
        if (((parcel->flying | parcel->confirmed) & bit(i)) ||
            (i >= shape->data && places_have_data_on_disk(places, *shape)))
            continue;
        if (lane_reach(lane, &places[i]) < REACH_SLOW)
            pool_replace(lane->store->pool, places, i);
        if (lane_reach(lane, &places[i]) < REACH_SLOW)
            continue;
        parcel->transfers[i] =
            (struct transfer){.kind = TRANSFER_WRITE,
                              .length = parcel->length,
                              .buffer = parcel->bytes + (size_t)i * shape->chunk_bytes,
                              .owner = parcel};
        lane_submit(lane, &parcel->transfers[i], &places[i], 0);
        parcel->flying |= 1U << i;
    }
}

void outbox_send(struct outbox *outbox, struct parcel *parcel, uint32_t filled)
{
    const struct shape *shape = &outbox->lane.store->shape;
    parcel->length = (uint32_t)min_u64(filled, shape->chunk_bytes);
    parcel->flying = parcel->confirmed = 0;
    /* Gaps keep what the buffer held before. They are sent as they were coded, so that is sound. */
    if (outbox->coder)
        coder_encode(outbox->coder, (struct batch){&parcel->bytes, 1, shape->chunk_bytes});
    outbox->sent_count++;
    lane_refresh(&outbox->lane);
    dispatch(outbox, parcel);
}

static void finish(struct outbox *outbox, struct parcel *parcel)
{
    struct store *store = outbox->lane.store;
    struct stripe *stripe = stripe_of(outbox, parcel);
    for (uint32_t i = 0; i < store->shape.width; i++)
        if (!(parcel->confirmed & bit(i)))
            pool_give(store->pool, &stripe->places[i]);
    catalog_drop_local(&store->catalog, parcel->stripe);
    repair_check(outbox->repair, stripe);
    catalog_unpin(&store->catalog, parcel->stripe);
    parcel->stripe = parcel->length = 0;
    outbox->sent_count--;
}

static void advance(struct outbox *outbox, struct parcel *parcel)
{
    struct store *store = outbox->lane.store;
    const struct stripe *stripe = stripe_of(outbox, parcel);
    if (parcel->flying)
        return;
    /* A server that has gone away since it confirmed its chunk cannot be counted on. */
    parcel->confirmed &= lane_chunks_within(&outbox->lane, stripe, REACH_SLOW);
    dispatch(outbox, parcel);
    uint32_t safe = bit_count(parcel->confirmed);
    if (!parcel->flying &&
        (safe == store->shape.width || places_have_data_on_disk(stripe->places, store->shape) ||
         safe >= pool_least_width(store->pool)))
        finish(outbox, parcel);
}

static void note_written(struct outbox *outbox, const struct transfer *transfer)
{
    struct parcel *parcel = transfer->owner;
    struct pool *pool = outbox->lane.store->pool;
    uint32_t chunk = (uint32_t)(transfer - parcel->transfers);
    struct place *place = &stripe_of(outbox, parcel)->places[chunk];
    parcel->flying &= ~(1U << chunk);
    if (!transfer->failed) {
        parcel->confirmed |= 1U << chunk;
    } else if (place_is_on_disk(place)) {
        pool_report_disk(pool, disk_queue_last_failure(outbox->lane.disk));
        pool_give(pool, place);
    }
}

void outbox_tend(struct outbox *outbox)
{
    for (const struct transfer *done = lane_reap(&outbox->lane); done; done = done->next)
        note_written(outbox, done);
    for (uint32_t i = 0; i < outbox->parcel_count; i++)
        if (outbox->parcels[i].length > 0)
            advance(outbox, &outbox->parcels[i]);
}

/* Only a server that the others have left behind is given up: they may all be slow. */
static void await_progress(struct outbox *outbox)
{
    const struct shape *shape = &outbox->lane.store->shape;
    uint64_t laggards = 0;
    for (const struct parcel *parcel = outbox->parcels;
         parcel < outbox->parcels + outbox->parcel_count; parcel++) {
        if (parcel->length == 0 || bit_count(parcel->confirmed) < shape->data)
            continue;
        for (uint32_t rest = parcel->flying; rest; rest &= rest - 1)
            laggards |= bit(stripe_of(outbox, parcel)->places[__builtin_ctz(rest)].lender);
    }
    lane_cut_stalled(&outbox->lane, laggards);
    lane_wait(&outbox->lane, -1, LANE_TICK_MS);
}

static int explain_delay(struct outbox *outbox, struct error *error)
{
    const struct parcel *late = outbox->parcels;
    while (late->length == 0)
        late++;
    return lane_explain(&outbox->lane, stripe_of(outbox, late), -EBUSY, error);
}

static bool is_sending(const struct outbox *outbox)
{
    for (uint32_t i = 0; i < outbox->parcel_count; i++)
        if (outbox->parcels[i].flying)
            return true;
    return false;
}

/* A disk that is merely slow is waited for, since nothing could take its place. */
static int await_fewer_than(struct outbox *outbox, uint32_t count, struct error *error)
{
    outbox_tend(outbox);
    for (uint64_t start = clock_now(); outbox->sent_count >= count; outbox_tend(outbox)) {
        int status = is_sending(outbox) ? 0 : pool_check_room(outbox->lane.store->pool, error);
        if (status < 0)
            return status;
        if (clock_now() - start > LONGEST_WAIT && !lane_awaits_disk(&outbox->lane))
            return explain_delay(outbox, error);
        await_progress(outbox);
    }
    return 0;
}

int outbox_claim(struct outbox *outbox, struct parcel **parcel, struct error *error)
{
    int status = await_fewer_than(outbox, outbox->parcel_count, error);
    for (*parcel = outbox->parcels; status == 0 && (*parcel)->stripe != 0;)
        ++*parcel;
    return status;
}

int outbox_flush(struct outbox *outbox, struct error *error)
{
    return await_fewer_than(outbox, 1, error);
}

void outbox_wait(struct outbox *outbox, int descriptor, int timeout_ms)
{
    lane_wait(&outbox->lane, descriptor,
              outbox->sent_count > 0 ? sooner(timeout_ms, PATIENCE_TICK_MS) : timeout_ms);
}
