#include "store/read/request.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct request *request_of(struct reader *reader, const struct fetch *fetch)
{
    return &reader->requests[fetch->index];
}

static void push(struct fetch **list, struct fetch *fetch)
{
    fetch->next = *list;
    *list = fetch;
}

int reader_open(struct store *store, struct reader_size size, struct reader **opened,
                struct error *error)
{
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return out_of_memory(error);
    reader->catalog = &store->catalog;
    reader->size = size;
    reader->request_count = size.singles + size.windows;
    reader->page_count = size.singles + (size_t)size.windows * size.window_pages;
    reader->requests = calloc(reader->request_count, sizeof *reader->requests);
    reader->parts = calloc(reader->page_count, sizeof *reader->parts);
    reader->slots = calloc(reader->page_count, sizeof *reader->slots);
    reader->decoded = aligned_alloc(PAGE_BYTES, size.window_pages * PAGE_BYTES);

    size_t landing_bytes = reader->page_count * PAGE_BYTES;
    int status = io_context_open(&reader->io, store, landing_bytes + rebuilder_bytes(store->shape),
                                 (uint32_t)min_u64(reader->page_count, MAX_QUEUE_DEPTH), error);
    if (status == 0)
        status = rebuilder_open(&reader->rebuilder, &reader->io,
                                arena_memory(reader->io.arena) + landing_bytes, error);
    if (status == 0 && (!reader->requests || !reader->parts || !reader->slots || !reader->decoded))
        status = out_of_memory(error);
    if (status != 0) {
        reader_close(reader);
        return status;
    }

    size_t first = 0;
    for (uint32_t i = 0; i < reader->request_count; i++) {
        struct request *request = &reader->requests[i];
        request->fetch.index = i;
        request->fetch.capacity = i < size.singles ? 1 : size.window_pages;
        request->fetch.slots = &reader->slots[first];
        request->parts = &reader->parts[first];
        request->landing = arena_memory(reader->io.arena) + first * PAGE_BYTES;
        first += request->fetch.capacity;
        reader_release(reader, &request->fetch);
    }
    *opened = reader;
    return 0;
}

void reader_close(struct reader *reader)
{
    io_context_close(&reader->io);
    coder_close(reader->rebuilder.coder);
    free(reader->decoded);
    free(reader->slots);
    free(reader->parts);
    free(reader->requests);
    free(reader);
}

uint32_t reader_fetch_count(const struct reader *reader)
{
    return reader->request_count;
}

uint64_t reader_footprint(const struct reader *reader)
{
    return reader->io.arena_bytes;
}

struct fetch *reader_acquire(struct reader *reader, bool window)
{
    struct fetch **list = window ? &reader->free_windows : &reader->free_singles;
    struct fetch *fetch = *list;
    if (fetch) {
        *list = fetch->next;
        fetch->is_urgent = !window;
    }
    return fetch;
}

static void recycle_if_unused(struct reader *reader, struct request *request)
{
    if (!request->is_released || request->transfers_out > 0)
        return;
    request->is_released = false;
    push(request->fetch.capacity > 1 ? &reader->free_windows : &reader->free_singles,
         &request->fetch);
}

void reader_release(struct reader *reader, struct fetch *fetch)
{
    for (uint32_t i = 0; i < fetch->count; i++)
        store_release(reader->io.store, fetch->slots[i]);
    fetch->count = fetch->excerpt_offset = fetch->excerpt_length = 0;
    request_of(reader, fetch)->is_released = true;
    recycle_if_unused(reader, request_of(reader, fetch));
}

static void stop_seeking(struct part *part, enum origin origin)
{
    part->origin = origin;
    if (part->rebuild)
        part->rebuild->owner = NULL;
    part->rebuild = NULL;
}

bool reader_is_stuck(const struct reader *reader)
{
    return reader->is_stuck;
}

bool reader_awaits_disk(const struct reader *reader)
{
    return io_context_awaits_disk(&reader->io);
}

void reader_cancel(struct reader *reader, struct fetch *fetch)
{
    struct request *request = request_of(reader, fetch);
    for (uint32_t i = 0; i < fetch->count; i++)
        stop_seeking(&request->parts[i], ORIGIN_CANCELLED);
    request->missing = 0;
    reader->is_stuck = false;
}

void part_note_here(struct reader *reader, struct part *part, enum origin origin)
{
    struct request *request = part->request;
    stop_seeking(part, origin);
    if (--request->missing > 0)
        return;

    /* A single page has a thread waiting for it. Windows are wanted in the order that they came. */
    struct fetch **link = &reader->arrived;
    while (request->fetch.capacity > 1 && *link)
        link = &(*link)->next;
    push(link, &request->fetch);
}

void part_read(struct reader *reader, struct part *first, uint32_t count)
{
    const struct place *place = part_place(reader, first);
    first->covered = count;
    first->transfer =
        (struct transfer){.kind = TRANSFER_READ, .buffer = first->landing, .owner = first};
    for (struct part *part = first; part < first + count; part++) {
        part->is_reading = true;
        part->lender = place->lender;
        first->transfer.length += part->location.length;
    }
    const struct fetch *fetch = &first->request->fetch;
    first->transfer.group = fetch;
    first->transfer.is_urgent = fetch->is_urgent;
    first->transfer.buffer += fetch->excerpt_offset;
    if (fetch->excerpt_length > 0)
        first->transfer.length = fetch->excerpt_length;
    first->request->transfers_out++;
    io_context_submit(&reader->io, &first->transfer, place,
                      first->location.offset % reader->io.store->shape.chunk_bytes +
                          fetch->excerpt_offset);
}

static bool follows(const struct reader *reader, struct location next, struct location previous)
{
    return next.stripe == previous.stripe &&
           (uint32_t)next.offset == (uint32_t)previous.offset + previous.length &&
           next.offset % reader->io.store->shape.chunk_bytes != 0;
}

/* The others only move or copy pages. */
static bool is_for_demand(const struct reader *reader)
{
    return reader->size.singles > 0;
}

/* Pinned neighbours in one chunk. */
static void start_run(struct reader *reader, struct part *first, uint32_t count)
{
    struct part *end = first + count;
    for (; first < end && catalog_copy_local(reader->catalog, first->location, first->landing);
         first++) {
        if (is_for_demand(reader))
            catalog_stripe(reader->catalog, first->location.stripe)->read_at =
                reader->io.store->pages_read;
        catalog_unpin(reader->catalog, first->location.stripe);
        part_note_here(reader, first, ORIGIN_LOCAL);
    }
    if (first < end && io_context_reach(&reader->io, part_place(reader, first)) == REACH_PROMPT) {
        part_read(reader, first, (uint32_t)(end - first));
        return;
    }
    for (; first < end; first++) {
        catalog_unpin(reader->catalog, first->location.stripe);
        reader->has_degraded_reads = true;
    }
}

void reader_start(struct reader *reader, struct fetch *fetch)
{
    struct store *store = reader->io.store;
    struct request *request = request_of(reader, fetch);
    request->missing = fetch->count;
    patience_reset(&request->patience);
    io_context_refresh(&reader->io);
    if (is_for_demand(reader) && !store->is_in_demand)
        store->is_in_demand = true;
    if (is_for_demand(reader) && store->memory_share > 0)
        store->pages_read += fetch->count;

    uint8_t *landing = request->landing;
    struct part *run = request->parts;
    struct part *part = run;
    for (uint32_t i = 0; i < fetch->count; i++, part++) {
        store_retain(store, fetch->slots[i]);
        *part = (struct part){.request = request,
                              .slot = fetch->slots[i],
                              .location = catalog_pin_slot(reader->catalog, fetch->slots[i]),
                              .landing = landing};
        landing += part->location.length;
        if (part > run && !follows(reader, part->location, part[-1].location)) {
            start_run(reader, run, (uint32_t)(part - run));
            run = part;
        }
    }
    start_run(reader, run, (uint32_t)(part - run));
}

static void note_read(struct reader *reader, const struct transfer *transfer)
{
    struct part *first = transfer->owner;
    for (struct part *part = first; part < first + first->covered; part++) {
        catalog_unpin(reader->catalog, part->location.stripe);
        part->is_reading = false;
        part->has_failed = transfer->failed;
        reader->has_degraded_reads |= transfer->failed;
        if (!transfer->failed && part->origin == ORIGIN_NONE)
            part_note_here(reader, part, ORIGIN_LENDER);
        /* Unlike a connection, a disk will not be any better a moment later. */
        if (transfer->failed && part->lender == LENDER_DISK) {
            part->is_corrupt = true;
            part->disk_failure = disk_queue_last_failure(reader->io.disk);
        }
    }
    first->request->transfers_out--;
    recycle_if_unused(reader, first->request);
}

int reader_reap(struct reader *reader, struct fetch **arrived, struct error *error)
{
    for (const struct transfer *done = io_context_reap(&reader->io); done; done = done->next) {
        if (rebuilder_owns(&reader->rebuilder, done))
            degraded_read_note_transfer(reader, done);
        else
            note_read(reader, done);
    }
    int status =
        reader->has_degraded_reads || reader->io.slow ? degraded_read_advance(reader, error) : 0;
    *arrived = reader->arrived;
    reader->arrived = NULL;
    return status;
}

int reader_decode(struct reader *reader, struct fetch *fetch, const uint8_t **pages,
                  struct error *error)
{
    struct request *request = request_of(reader, fetch);
    /*
     * A read that has lost its race can still land, so what is checked must be a copy. Ciphertext
     * stays as it came, for the rewriter to pass on, and plain bytes stay out of the network's
     * reach.
     */
    bool in_place = request->transfers_out == 0 && !reader->io.codec.cipher &&
                    !arena_is_exposed(reader->io.arena);
    for (uint32_t i = 0; i < fetch->count; i++)
        in_place &= request->parts[i].location.length == PAGE_BYTES;
    uint8_t *page = in_place ? request->landing : reader->decoded;
    *pages = page;

    int status = 0;
    for (uint32_t i = 0; i < fetch->count && (status == 0 || status == -EAGAIN);
         i++, page += PAGE_BYTES) {
        struct part *part = &request->parts[i];
        if (!codec_decode(&reader->io.codec, part->landing, part->location.length,
                          catalog_page_auth(reader->catalog, part->slot), page))
            status = degraded_read_note_corruption(reader, part, error);
    }
    return status;
}

const uint8_t *reader_encoded(struct reader *reader, const struct fetch *fetch, uint32_t index)
{
    const struct part *part = &request_of(reader, fetch)->parts[index];
    if (!part->is_reading)
        return part->landing;
    uint8_t *copy = memcpy(reader->decoded, part->landing, part->location.length);
    return codec_decode(&reader->io.codec, copy, part->location.length,
                        catalog_page_auth(reader->catalog, part->slot), reader->rebuilder.scratch)
               ? copy
               : NULL;
}

const uint8_t *reader_excerpt(struct reader *reader, const struct fetch *fetch)
{
    return request_of(reader, fetch)->landing + fetch->excerpt_offset;
}

bool reader_locate(struct reader *reader, slot_id slot, struct remote_location *remote_location)
{
    io_context_refresh(&reader->io);
    struct part part = {.location = catalog_pin_slot(reader->catalog, slot)};
    const struct place *place = part_place(reader, &part);
    bool is_at_hand = !catalog_is_local(reader->catalog, part.location.stripe) &&
                      !place_is_on_disk(place) &&
                      io_context_reach(&reader->io, place) == REACH_PROMPT;
    if (is_at_hand)
        *remote_location = (struct remote_location){
            place->lender, place->borrowed->loan.slab.id,
            place->offset + part.location.offset % reader->io.store->shape.chunk_bytes};
    catalog_unpin(reader->catalog, part.location.stripe);
    return is_at_hand;
}

void reader_wait(struct reader *reader, int descriptor, int timeout_ms)
{
    if (!reader->arrived)
        io_context_wait(&reader->io, descriptor,
                        reader->has_degraded_reads ? sooner(timeout_ms, IO_CONTEXT_TICK_MS)
                                                   : timeout_ms);
}

int reader_await_window(struct reader *reader, struct fetch **fetch, struct error *error)
{
    int status = 0;
    for (struct fetch *none; status == 0 && !(*fetch = reader_acquire(reader, true));) {
        reader_wait(reader, -1, -1);
        status = reader_reap(reader, &none, error);
    }
    return status;
}
