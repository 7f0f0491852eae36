/* Finds another way to pages whose server is slow, away or wrong. */

#include "store/read/request.h"

#include "base/quantity.h"

#include <errno.h>
#include <string.h>

static int refuse_corrupt(const struct reader *reader, const struct part *part, struct error *error)
{
    const struct store *store = reader->io.store;
    bool is_local = part->origin == ORIGIN_LOCAL;
    const char *source =
        is_local && (store_server_count(store) > 0 || pool_disk(store->pool))
            ? "the pager's own memory"
            : lender_name(pool_lender(store->pool, is_local ? LENDER_MEMORY : part->lender));
    if (part->disk_failure)
        return error_set(error, -EBADMSG, "cannot read a page back from %s (%s); check that disk",
                         source, strerror(-part->disk_failure));
    return error_set(error, -EBADMSG, "a page came back corrupt from %s: it fails its checksum%s",
                     source, store->shape.parity && !is_local ? ", and cannot be rebuilt" : "");
}

/* The part's stripe is pinned. Wrong bytes are named first, since no other message would. */
static int refuse_lost(const struct reader *reader, const struct part *part, int code,
                       struct error *error)
{
    const struct stripe *stripe = catalog_stripe(reader->catalog, part->location.stripe);
    if (part->is_corrupt)
        return refuse_corrupt(reader, part, error);
    if (!part->spoilt_sources)
        return io_context_explain(&reader->io, stripe, code, error);

    uint64_t lenders = 0;
    bool has_disk = false;
    for (uint32_t rest = part->spoilt_sources; rest; rest &= rest - 1) {
        lenders |= bit(stripe->places[__builtin_ctz(rest)].lender);
        has_disk |= place_is_on_disk(&stripe->places[__builtin_ctz(rest)]);
    }
    char names[sizeof error->text / 2];
    pool_name(reader->io.store->pool, lenders, names, sizeof names);
    return error_set(error, -EBADMSG,
                     "a page is out of reach, and comes out corrupt when it is rebuilt from %s%s%s",
                     names, has_disk && lenders ? " and " : "", has_disk ? "the disk file" : "");
}

int degraded_read_note_corruption(struct reader *reader, struct part *part, struct error *error)
{
    struct store *store = reader->io.store;
    if (!store->shape.parity || part->origin == ORIGIN_LOCAL)
        return refuse_corrupt(reader, part, error);
    /* A rebuilt page was checked, so the read that lost the race has spoilt it since. */
    pool_distrust(store->pool, part->lender);
    part->is_corrupt = true;
    part->origin = ORIGIN_NONE;
    part->request->missing++;
    patience_reset(&part->request->patience);
    reader->has_degraded_reads = true;
    return -EAGAIN;
}

void degraded_read_note_transfer(struct reader *reader, const struct transfer *transfer)
{
    const uint8_t *encoded;
    struct rebuild *rebuild = transfer->owner;
    struct part *part = rebuild->owner;
    enum rebuild_outcome outcome = rebuild_note(&reader->rebuilder, transfer, &encoded);
    if (outcome == REBUILD_PENDING)
        return;
    if (outcome == REBUILD_DONE) {
        memcpy(part->landing, encoded, part->location.length);
        part_note_here(reader, part, ORIGIN_REBUILD);
        return;
    }
    if (outcome == REBUILD_CORRUPT)
        part->spoilt_sources = rebuild->arrived;
    part->has_failed = false;
    part->rebuild = NULL;
    rebuild->owner = NULL;
}

/* The other chunks with that reach, if there is any hope in them. Otherwise 0. */
static uint32_t sources_for(const struct reader *reader, const struct part *part, enum reach least)
{
    const struct shape *shape = &reader->io.store->shape;
    const struct stripe *stripe = catalog_stripe(reader->catalog, part->location.stripe);
    uint32_t sources = io_context_chunks_within(&reader->io, stripe, least) &
                       ~(1U << part->location.offset / shape->chunk_bytes);
    return bit_count(sources) >= shape->data && (sources & ~part->spoilt_sources) ? sources : 0;
}

static void rebuild_from(struct reader *reader, struct part *part, uint32_t sources)
{
    struct page_auth page_auth = catalog_page_auth(reader->catalog, part->slot);
    part->rebuild = rebuild_start(&reader->rebuilder, part->location, page_auth, sources, part);
    if (!part->rebuild)
        io_context_cut_stalled(&reader->io, UINT64_MAX);
}

/* Whether the page could be had, were all servers back that may still be running. */
static bool may_come_back(const struct reader *reader, const struct part *part, enum reach own)
{
    const struct store *store = reader->io.store;
    const struct stripe *stripe = catalog_stripe(reader->catalog, part->location.stripe);
    uint64_t dead = pool_dead(store->pool);
    uint32_t sources = 0;
    for (uint32_t rest = sources_for(reader, part, REACH_AWAY); rest; rest &= rest - 1)
        sources += !(dead & bit(stripe->places[__builtin_ctz(rest)].lender));
    return sources >= store->shape.data ||
           (own != REACH_LOST && !(dead & bit(part_place(reader, part)->lender)));
}

static void report_wait(const struct reader *reader, const struct part *part)
{
    const struct store *store = reader->io.store;
    uint64_t waited = part->request->patience.waited;
    if (!pool_may_report_wait(store->pool, waited))
        return;
    char names[256];
    pool_name(
        store->pool,
        io_context_obstacles(&reader->io, catalog_stripe(reader->catalog, part->location.stripe)),
        names, sizeof names);
    log_line(LOG_WARN,
             "waiting for pages on %s: no answer for %s; the job ends after %s, or sooner if no "
             "server runs there",
             names, DURATION_TEXT(waited / SECOND * SECOND),
             DURATION_TEXT(store->settings->server_timeout));
}

/* The part's stripe is pinned, and has been sent. Returns 1 if a read has taken over the pin. */
static int seek_at_lenders(struct reader *reader, struct part *part, struct error *error)
{
    struct stripe *stripe = catalog_stripe(reader->catalog, part->location.stripe);
    enum reach reach = io_context_reach(&reader->io, part_place(reader, part));
    if (part->is_corrupt) {
        store_note_damage(reader->io.store, stripe);
        reach = REACH_LOST;
    }
    uint32_t sources = sources_for(reader, part, REACH_PROMPT);
    if (reach >= REACH_SLOW && (!sources || (reach == REACH_PROMPT && !part->has_failed))) {
        part_read(reader, part, 1);
        return 1;
    }
    if (sources || (sources = sources_for(reader, part, REACH_SLOW))) {
        rebuild_from(reader, part, sources);
        return 0;
    }
    if (reach == REACH_LOST && !sources_for(reader, part, REACH_AWAY))
        return refuse_lost(reader, part, -ESTALE, error);
    if (!may_come_back(reader, part, reach))
        return refuse_lost(reader, part, -ETIMEDOUT, error);
    reader->is_stuck = true;
    report_wait(reader, part);
    return 0;
}

/* Repair may have moved the slot since it was last sought. */
static int seek(struct reader *reader, struct part *part, struct error *error)
{
    struct location location = catalog_pin_slot(reader->catalog, part->slot);
    if (location.stripe != part->location.stripe) {
        part->is_corrupt = part->has_failed = false;
        part->spoilt_sources = 0;
        part->disk_failure = 0;
    }
    part->location = location;

    int status = 0;
    if (catalog_copy_local(reader->catalog, location, part->landing))
        part_note_here(reader, part, ORIGIN_LOCAL);
    else
        status = seek_at_lenders(reader, part, error);
    if (status != 1)
        catalog_unpin(reader->catalog, location.stripe);
    return status < 0 ? status : 0;
}

static bool is_simply_being_read(const struct reader *reader, const struct part *part)
{
    return part->is_reading && !(reader->io.slow & bit(part->lender));
}

/* Whichever has it pinned, a read or a rebuild, shows that its stripe has been sent. */
static int give_up(struct reader *reader, const struct part *part, struct error *error)
{
    bool pinned = part->is_reading || part->rebuild;
    struct location location =
        pinned ? part->location : catalog_pin_slot(reader->catalog, part->slot);
    int status = 0;
    if (location.stripe == part->location.stripe)
        status = refuse_lost(reader, part, -ETIMEDOUT, error);
    if (!pinned)
        catalog_unpin(reader->catalog, location.stripe);
    return status;
}

static int advance_to(struct reader *reader, struct part *part, struct error *error)
{
    if (part->origin != ORIGIN_NONE || is_simply_being_read(reader, part))
        return 0;
    reader->has_degraded_reads = true;

    int status = 0;
    uint32_t sources;
    if (!part->rebuild && !part->is_reading)
        status = seek(reader, part, error);
    else if (!part->rebuild && (sources = sources_for(reader, part, REACH_PROMPT)))
        rebuild_from(reader, part, sources);

    uint64_t timeout = reader->io.store->settings->server_timeout;
    /* The timeout is for servers. A disk that is merely slow is waited for. */
    if (status == 0 && part->origin == ORIGIN_NONE &&
        (reader->is_stuck || !io_context_awaits_disk(&reader->io)) &&
        patience_exhausted(&part->request->patience, timeout))
        status = give_up(reader, part, error);
    return status;
}

int degraded_read_advance(struct reader *reader, struct error *error)
{
    reader->has_degraded_reads = reader->is_stuck = false;
    /* Reads that have lost their race may be holding every fetch. */
    if (reader->io.store->shape.parity &&
        !(reader->size.singles > 0 ? reader->free_singles : reader->free_windows))
        io_context_cut_stalled(&reader->io, UINT64_MAX);

    int status = 0;
    for (struct request *request = reader->requests;
         request < reader->requests + reader->request_count; request++)
        for (uint32_t i = 0; status == 0 && request->missing > 0 && i < request->fetch.count; i++)
            status = advance_to(reader, &request->parts[i], error);
    return status;
}
