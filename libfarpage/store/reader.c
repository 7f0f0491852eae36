#include "store/reader.h"

#include "base/units.h"
#include "store/parts.h"

#include <errno.h>
#include <stdlib.h>

enum {
    WINDOW_FETCHES = 6
};

/* One page of a fetch. */
struct part {
    struct location location;
    uint32_t lender;
    struct transfer transfer; /* Unused if the previous part's transfer covers this one too. */
};

struct request {
    struct fetch fetch;
    struct part *parts;
    uint8_t *landing; /* The encoded pages, back to back. */
    uint32_t transfers_out;
};

struct reader {
    struct lane lane;
    struct catalog *catalog;
    uint32_t request_count;
    size_t page_count;
    struct request *requests;
    struct part *parts;
    slot_id *slots;
    uint8_t *decoded;
    struct fetch *free_singles;
    struct fetch *free_windows;
    struct fetch *arrived;
};

static struct request *request_of(struct reader *reader, const struct fetch *fetch)
{
    return &reader->requests[fetch->index];
}

static void push(struct fetch **list, struct fetch *fetch)
{
    fetch->next = *list;
    *list = fetch;
}

int reader_open(struct store *store, uint32_t window_pages, struct reader **opened,
                struct error *error)
{
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return error_set(error, -ENOMEM, "out of memory");
    uint32_t singles = store->settings->queue_depth;
    uint32_t windows = window_pages > 1 ? WINDOW_FETCHES : 0;
    reader->catalog = &store->catalog;
    reader->request_count = singles + windows;
    reader->page_count = singles + (size_t)windows * window_pages;
    reader->requests = calloc(reader->request_count, sizeof *reader->requests);
    reader->parts = calloc(reader->page_count, sizeof *reader->parts);
    reader->slots = calloc(reader->page_count, sizeof *reader->slots);
    reader->decoded = aligned_alloc(PAGE_BYTES, max_u64(window_pages, 1) * PAGE_BYTES);

    int status = lane_open(&reader->lane, store, reader->page_count * PAGE_BYTES,
                           (uint32_t)min_u64(reader->page_count, MAX_QUEUE_DEPTH), error);
    if (status == 0 &&
        (!reader->requests || !reader->parts || !reader->slots || !reader->decoded)) {
        status = -ENOMEM;
        error_set(error, status, "out of memory");
    }
    if (status != 0) {
        reader_close(reader);
        return status;
    }

    size_t first = 0;
    for (uint32_t i = 0; i < reader->request_count; i++) {
        struct request *request = &reader->requests[i];
        request->fetch.index = i;
        request->fetch.capacity = i < singles ? 1 : window_pages;
        request->fetch.slots = &reader->slots[first];
        request->parts = &reader->parts[first];
        request->landing = arena_memory(reader->lane.arena) + first * PAGE_BYTES;
        first += request->fetch.capacity;
        reader_release(reader, &request->fetch);
    }
    *opened = reader;
    return 0;
}

void reader_close(struct reader *reader)
{
    lane_close(&reader->lane);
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
    return reader->page_count * PAGE_BYTES;
}

struct fetch *reader_acquire(struct reader *reader, bool window)
{
    struct fetch **list = window ? &reader->free_windows : &reader->free_singles;
    struct fetch *fetch = *list;
    if (fetch)
        *list = fetch->next;
    return fetch;
}

void reader_release(struct reader *reader, struct fetch *fetch)
{
    for (uint32_t i = 0; i < fetch->count; i++)
        store_release(reader->lane.store, fetch->slots[i]);
    fetch->count = 0;
    push(fetch->capacity > 1 ? &reader->free_windows : &reader->free_singles, fetch);
}

static void arrive(struct reader *reader, struct request *request)
{
    for (uint32_t i = 0; i < request->fetch.count; i++)
        catalog_unpin(reader->catalog, request->parts[i].location.stripe);

    /* A single page has a thread waiting for it. Windows are wanted in the order that they came. */
    struct fetch **link = &reader->arrived;
    while (request->fetch.capacity > 1 && *link)
        link = &(*link)->next;
    push(link, &request->fetch);
}

static bool follows(struct location next, struct location previous)
{
    return next.stripe == previous.stripe &&
           (uint32_t)next.offset == (uint32_t)previous.offset + previous.length;
}

void reader_start(struct reader *reader, struct fetch *fetch)
{
    struct request *request = request_of(reader, fetch);
    uint8_t *landing = request->landing;
    struct transfer *growing = NULL;

    for (uint32_t i = 0; i < fetch->count; i++) {
        struct part *part = &request->parts[i];
        store_retain(reader->lane.store, fetch->slots[i]);
        part->location = catalog_pin_slot(reader->catalog, fetch->slots[i]);
        part->lender = catalog_stripe(reader->catalog, part->location.stripe)->place.lender;
        part->transfer.length = 0;
        if (growing && follows(part->location, part[-1].location)) {
            growing->length += part->location.length;
        } else if (catalog_copy_local(reader->catalog, part->location, landing)) {
            growing = NULL;
        } else {
            growing = &part->transfer;
            *growing = (struct transfer){.kind = TRANSFER_READ,
                                         .length = part->location.length,
                                         .buffer = landing,
                                         .owner = request};
        }
        landing += part->location.length;
    }

    for (struct part *part = request->parts; part < request->parts + fetch->count; part++) {
        if (part->transfer.length == 0)
            continue;
        request->transfers_out++;
        lane_submit(&reader->lane, &part->transfer,
                    &catalog_stripe(reader->catalog, part->location.stripe)->place,
                    part->location.offset);
    }
    if (request->transfers_out == 0)
        arrive(reader, request);
}

int reader_reap(struct reader *reader, struct fetch **arrived, struct error *error)
{
    struct transfer *done;
    int status = lane_reap(&reader->lane, &done, error);
    if (status < 0)
        return status;
    for (; done; done = done->next) {
        struct request *request = done->owner;
        if (--request->transfers_out == 0)
            arrive(reader, request);
    }
    *arrived = reader->arrived;
    reader->arrived = NULL;
    return 0;
}

int reader_decode(struct reader *reader, struct fetch *fetch, const uint8_t **pages,
                  struct error *error)
{
    struct request *request = request_of(reader, fetch);
    bool compressed = false;
    for (uint32_t i = 0; i < fetch->count; i++)
        compressed |= request->parts[i].location.length < PAGE_BYTES;
    uint8_t *page = compressed ? reader->decoded : request->landing;
    *pages = page;

    const uint8_t *encoded = request->landing;
    for (uint32_t i = 0; i < fetch->count; i++, page += PAGE_BYTES) {
        const struct part *part = &request->parts[i];
        if (!codec_decode(&reader->lane.codec, encoded, part->location.length,
                          &catalog_slot(reader->catalog, fetch->slots[i])->tag, page))
            return error_set(error, -EBADMSG,
                             "a page came back corrupt from %s: it fails its checksum",
                             lender_name(pool_lender(reader->lane.store->pool, part->lender)));
        encoded += part->location.length;
    }
    return 0;
}

void reader_wait(struct reader *reader, int descriptor, int timeout_ms)
{
    if (!reader->arrived)
        lane_wait(&reader->lane, descriptor, timeout_ms);
}
