#include "store/write/writer.h"

#include "base/quantity.h"
#include "store/write/compaction.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Less would not repay the faults on the pages whose room it takes. */
    MOST_BYTES_IN_MEMORY = PAGE_BYTES / 3,
};

#define ROOM_POLL_INTERVAL MILLISECOND
#define LONG_ROOM_POLL_INTERVAL (20 * MILLISECOND)
#define WAIT_IS_OVER_AFTER (10 * SECOND)
#define REPAIR_TURN (2 * MILLISECOND)
#define REPAIR_RETRY_INTERVAL (250 * MILLISECOND)

struct writer {
    struct store *store;
    struct catalog *catalog;
    struct repair repair;
    struct stripe_sender sender;
    struct appender appenders[RESIDENCES];
    struct reader *rewriter;
    struct compaction compaction;
    struct patience patience; /* For room. */
    uint64_t repair_not_before;
};

int writer_open(struct store *store, struct writer **opened, struct error *error)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return out_of_memory(error);
    writer->store = store;
    writer->catalog = &store->catalog;
    repair_init(&writer->repair, store);
    for (enum residence residence = 0; residence < RESIDENCES; residence++) {
        writer->appenders[residence].store = store;
        writer->appenders[residence].sender = &writer->sender;
        writer->appenders[residence].residence = residence;
    }

    int status = stripe_sender_open(&writer->sender, &writer->repair, error);
    if (status == 0)
        status = rewriter_open(store, &writer->rewriter, error);
    writer->compaction = (struct compaction){.store = store,
                                             .repair = &writer->repair,
                                             .rewriter = writer->rewriter,
                                             .appenders = writer->appenders};
    if (status < 0)
        writer_close(writer);
    else
        *opened = writer;
    return status;
}

void writer_close(struct writer *writer)
{
    if (writer->rewriter)
        reader_close(writer->rewriter);
    stripe_sender_close(&writer->sender);
    free(writer);
}

uint64_t writer_footprint(const struct writer *writer)
{
    return writer->sender.io.arena_bytes + reader_footprint(writer->rewriter);
}

/* Returns 1 if it has made room, and 0 if it could not. -EBUSY: it cannot tell yet. */
static int squeeze(struct writer *writer, struct appender *appender, struct error *error)
{
    const uint64_t *stripes = &writer->catalog->stripe_counts[appender->residence];
    uint64_t before = *stripes;

    int status = rewriter_maintain(writer->rewriter, error);
    if (status == 0) {
        status = stripe_sender_flush(&writer->sender, error);
        catalog_free_dead(writer->catalog, writer->store->pool);
    }
    repair_look(&writer->repair);
    if (status == 0 && *stripes == before)
        status = compaction_force(&writer->compaction, appender->residence, false, error);
    if (status == 0 && *stripes == before)
        status = compaction_force(&writer->compaction, appender->residence, true, error);
    return status == 0 || (means_no_room(status) && status != -EBUSY) ? *stripes < before : status;
}

/* Silent servers count as lost after the timeout. If enough others are up, writing then goes on. */
static bool has_waited_enough(struct writer *writer, int cause)
{
    const struct store *store = writer->store;
    uint32_t servers = store_server_count(store);
    bool may_go_on = cause != -ENOSPC && store->shape.parity &&
                     servers - bit_count(writer->repair.view.away) >= store->shape.data;
    if (clock_now() - writer->patience.checked_at > WAIT_IS_OVER_AFTER)
        patience_reset(&writer->patience);
    return patience_exhausted(&writer->patience,
                              store->settings->server_timeout * (may_go_on ? 2 : 1)) ||
           (servers > 0 && servers - bit_count(pool_dead(store->pool)) < store->shape.data);
}

static void report_wait(struct writer *writer, int cause, const struct error *error)
{
    const struct store *store = writer->store;
    if (!pool_may_report_wait(store->pool, writer->patience.waited))
        return;
    char names[256];
    const char *waited = DURATION_TEXT(writer->patience.waited / SECOND * SECOND);
    const char *most = DURATION_TEXT(store->settings->server_timeout);
    pool_name(store->pool, writer->repair.view.away, names, sizeof names);
    if (cause == -ENOSPC)
        log_line(LOG_WARN, "waiting for room, for %s of at most %s: %s", waited, most, error->text);
    else
        log_line(LOG_WARN,
                 "waiting to write to %s, with no disk to stand in: no answer for %s; the job ends "
                 "after %s, or sooner if no server runs there",
                 names[0] ? names : "a server", waited, most);
}

/* -EAGAIN after a pause, while the shortage that `error` tells of may pass. */
static int wait_for_room(struct writer *writer, int cause, struct error *error)
{
    const struct store *store = writer->store;
    /* Reads in flight may hold earlier victims, and with them all the spare chunks. */
    bool may_pass = cause != -ENOSPC ||
                    (store->settings->waits_for_room && store_server_count(store) > 0) ||
                    catalog_has_dying_stripe(writer->catalog);
    if (!may_pass || has_waited_enough(writer, cause))
        return cause == -ENOSPC ? cause : -ETIMEDOUT;
    report_wait(writer, cause, error);
    if (cause != -EBUSY)
        clock_sleep(writer->patience.waited < SECOND ? ROOM_POLL_INTERVAL
                                                     : LONG_ROOM_POLL_INTERVAL);
    return -EAGAIN;
}

/*
 * A frozen server still serves RDMA but lends nothing, so for now it counts as a full one. Each
 * fetched page then frees the room that the page it displaces needs, and reads go on for ever.
 */
static int make_room_squeezing(struct writer *writer, struct appender *appender, uint32_t length,
                               struct error *error)
{
    struct store *store = writer->store;
    int status = appender_make_room(appender, length, COMPACTION_SPARE, error);
    if (status == -ENOSPC || status == -EAGAIN) {
        /* Dropping the copies of local pages costs far less than squeezing. */
        bool has_copies = store->room_for_copies > 0 && !store->has_been_full && !store->is_starved;
        if (status == -ENOSPC)
            store->has_been_full = true;
        else
            store->is_starved = true;
        if (has_copies)
            return -ENOSPC;
    }
    while (status == -ENOSPC || status == -EAGAIN) {
        struct error why;
        int squeezed = squeeze(writer, appender, &why);
        if (squeezed == 0)
            break;
        if (squeezed < 0)
            *error = why;
        status =
            squeezed < 0 ? squeezed : appender_make_room(appender, length, COMPACTION_SPARE, error);
    }
    return means_no_room(status) ? wait_for_room(writer, status, error) : status;
}

static bool belongs_in_memory(const struct writer *writer, uint32_t length)
{
    const struct store *store = writer->store;
    return length <= MOST_BYTES_IN_MEMORY &&
           (appender_has_room(&writer->appenders[RESIDENCE_MEMORY], length) ||
            (writer->catalog->stripe_counts[RESIDENCE_MEMORY] + 1) * store->shape.data_bytes <=
                store->memory_share);
}

/* A job with no servers and a full disk goes on as if it had none, unless its user set a limit. */
static bool overflows_into_memory(struct writer *writer, uint32_t length)
{
    struct store *store = writer->store;
    struct error why;
    struct error ignored;
    if (store_server_count(store) > 0 || store->settings->max_spill > 0 || !store->has_been_full ||
        appender_make_room(&writer->appenders[RESIDENCE_SENT], length, COMPACTION_SPARE, &why) !=
            -ENOSPC ||
        appender_make_room(&writer->appenders[RESIDENCE_MEMORY], length, 0, &ignored) < 0)
        return false;
    if (!atomic_exchange(&store->has_overflowed, true))
        log_line(LOG_WARN, "further pages stay in this machine's memory, beyond the budget: %s",
                 why.text);
    return true;
}

static int find_room(struct writer *writer, uint32_t length, struct appender **appender,
                     struct error *error)
{
    *appender = &writer->appenders[RESIDENCE_MEMORY];
    if (writer->sender.stripe_buffer_count > 0) {
        if ((belongs_in_memory(writer, length) &&
             appender_make_room(*appender, length, 0, error) == 0) ||
            overflows_into_memory(writer, length))
            return 0;
        *appender = &writer->appenders[RESIDENCE_SENT];
    }
    return make_room_squeezing(writer, *appender, length, error);
}

static int check_far_limit(struct store *store, struct error *error)
{
    uint64_t limit = store->settings->max_far_memory;
    if (limit == 0 || (store->catalog.live_slots + 1) * PAGE_BYTES <= limit)
        return 0;
    store->has_been_full = true;
    return error_set(error, -ENOSPC,
                     "far memory is full: the job has reached its --max-far-memory of %s",
                     SIZE_TEXT(limit));
}

bool writer_can_read(struct writer *writer, slot_id slot)
{
    if (slot == NO_SLOT || pool_changes(writer->store->pool) == 0)
        return true;
    struct location location = atomic_load(&catalog_slot(writer->catalog, slot)->location);
    return repair_can_read(&writer->repair, catalog_stripe(writer->catalog, location.stripe));
}

/* A copy that cannot be read back is no reason to let go of the page. */
static bool is_copy_of(struct writer *writer, slot_id slot, struct draft *draft)
{
    struct location location = atomic_load(&catalog_slot(writer->catalog, slot)->location);
    /* Comparing costs a third of a tag. Only this thread takes a stripe's local bytes away. */
    const uint8_t *local = catalog_stripe(writer->catalog, location.stripe)->local;
    if (local && location.length == PAGE_BYTES && !writer->sender.io.codec.cipher)
        return memcmp(local + location.offset, draft->page, PAGE_BYTES) == 0;
    return codec_matches(&writer->sender.io.codec, draft, location.length,
                         catalog_page_auth(writer->catalog, slot)) &&
           writer_can_read(writer, slot);
}

static int append(struct writer *writer, struct draft *draft, slot_id *slot, struct error *error)
{
    struct store *store = writer->store;
    struct codec *codec = &writer->sender.io.codec;
    int status = check_far_limit(store, error);
    if (status < 0)
        return status;
    codec_pack(codec, draft);
    struct appender *appender;
    status = find_room(writer, draft->length, &appender, error);
    if (status < 0)
        return status;
    writer->patience.checked_at = writer->patience.waited = 0;

    struct location location = appender_reserve(appender, draft->length);
    *slot = catalog_new_slot(writer->catalog, location);
    if (*slot == NO_SLOT)
        return error_set(error, -ENOMEM, "the pager is out of memory");
    catalog_slot(writer->catalog, *slot)->tag =
        codec_encode(codec, draft, catalog_page_auth(writer->catalog, *slot).nonce,
                     appender->bytes + location.offset);
    catalog_slot(writer->catalog, *slot)->is_verbatim = draft->is_verbatim;
    appender_register(appender, *slot);
    store->peak_slots = max_u64(store->peak_slots, store->catalog.live_slots);
    store->pages_written++;
    store->bytes_written += draft->length;
    return 0;
}

int writer_put(struct writer *writer, const uint8_t *page, slot_id previous, slot_id *slot,
               struct error *error)
{
    *slot = NO_SLOT;
    if (page_is_zero(page))
        return 0;

    struct draft draft = {.page = page};
    if (previous == NO_SLOT || !is_copy_of(writer, previous, &draft))
        return append(writer, &draft, slot, error);
    store_retain(writer->store, previous);
    *slot = previous;
    return 0;
}

int writer_put_verbatim(struct writer *writer, const uint8_t *page, slot_id *slot,
                        struct error *error)
{
    *slot = NO_SLOT;
    return append(writer, &(struct draft){.page = page, .is_verbatim = true}, slot, error);
}

/* While pages are being fetched, repair rests for as long as it works. */
static int repair_some(struct writer *writer, struct error *error)
{
    struct store *store = writer->store;
    uint64_t start = clock_now();
    if (start < writer->repair_not_before)
        return 0;
    int status = 0;
    for (uint32_t victim; status == 0 && clock_now() - start < REPAIR_TURN &&
                          (victim = repair_next(&writer->repair));)
        status = rewriter_empty(writer->rewriter, victim, &writer->appenders[RESIDENCE_SENT],
                                COMPACTION_SPARE, &store->pages_repaired, error);
    uint64_t now = clock_now();
    if (means_no_room(status)) {
        repair_start_over(&writer->repair);
        writer->repair_not_before = now + REPAIR_RETRY_INTERVAL;
        return 0;
    }
    if (atomic_exchange(&store->is_in_demand, false))
        writer->repair_not_before = now + (now - start);
    return status;
}

static bool repair_is_ready(const struct writer *writer)
{
    return writer->repair.stripes_to_check > 0 && clock_now() >= writer->repair_not_before;
}

int writer_maintain(struct writer *writer, struct error *error)
{
    struct store *store = writer->store;
    struct appender *appender = &writer->appenders[RESIDENCE_SENT];
    repair_look(&writer->repair);
    if (store->is_starved)
        store->is_starved = pool_is_starving(store->pool);

    int status = rewriter_maintain(writer->rewriter, error);
    if (status == 0 && appender->stripe &&
        repair_is_leaving(&writer->repair, catalog_stripe(writer->catalog, appender->stripe)))
        status = appender_seal(appender, error);
    if (status == 0 && writer->repair.stripes_to_check > 0)
        status = repair_some(writer, error);
    if (status < 0)
        return status;
    appender_maintain(appender);
    status = compaction_maintain(&writer->compaction, error);
    return status == 0 ? repair_is_ready(writer) : status;
}

bool writer_is_settled(const struct writer *writer)
{
    return writer->repair.began_at == 0 && writer->sender.sent_count == 0;
}

void writer_wait(struct writer *writer, int descriptor, int timeout_ms)
{
    if (writer->repair.stripes_to_check > 0)
        timeout_ms = sooner(timeout_ms, 1);
    else if (writer->sender.sent_count > 0)
        timeout_ms = sooner(timeout_ms, PATIENCE_TICK_MS);
    io_context_wait(&writer->sender.io, descriptor, timeout_ms);
}
