#include "store/write/repair.h"

#include "base/clock.h"
#include "base/quantity.h"

enum {
    STRIPES_CHECKED_AT_ONCE = 4096,
    NAMES_BYTES = 256
};

void repair_init(struct repair *repair, struct store *store)
{
    *repair = (struct repair){.store = store, .view.width = store->shape.width};
}

void repair_start_over(struct repair *repair)
{
    repair->highest = repair->store->catalog.stripes.last;
    repair->stripes_to_check = repair->highest + 1;
    repair->has_skipped = false;
    if (repair->began_at == 0) {
        repair->began_at = clock_now();
        repair->pages_before = repair->store->pages_repaired;
    }
}

static void report_losses(struct repair *repair)
{
    const struct shape *shape = &repair->store->shape;
    const struct pool_view *view = &repair->view;
    /* Nothing is lost with a server that has been drained. */
    uint64_t lost = view->gone & view->holding;
    uint64_t newly_lost = lost & ~repair->reported_gone;
    repair->reported_gone = view->gone;
    if (!shape->parity || !view->gone)
        return;

    char names[NAMES_BYTES];
    if (!view->lacks_spare && newly_lost) {
        pool_name(repair->store->pool, newly_lost, names, sizeof names);
        log_line(LOG_WARN, "lost %s: the pages there are being rebuilt on the other servers",
                 names);
    } else if (view->lacks_spare && !repair->has_warned_of_no_spare &&
               (lost || !pool_disk(repair->store->pool))) {
        repair->has_warned_of_no_spare = true;
        pool_name(repair->store->pool, lost ? lost : view->gone, names, sizeof names);
        log_line(
            LOG_WARN,
            "lost %s, and there is no spare with room: until a server is back, the pages there "
            "have less redundancy than the job asked for",
            names);
    }
}

void repair_look(struct repair *repair)
{
    struct pool_view old = repair->view;
    struct pool_view view = repair->view = pool_look(repair->store->pool);
    bool changed = view.changes != old.changes || view.gone != old.gone ||
                   view.leaving != old.leaving || view.width != old.width ||
                   view.roomy_width != old.roomy_width || view.lacks_spare != old.lacks_spare;
    if (changed)
        report_losses(repair);
    if (atomic_exchange(&repair->store->has_new_damage, false) || changed)
        repair_start_over(repair);
}

/* Its chunks that still exist, other than on these servers. */
static uint32_t chunks_outside(const struct repair *repair, const struct stripe *stripe,
                               uint64_t lenders)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < repair->store->shape.width; i++)
        count += !place_is_lost(&stripe->places[i]) && !(lenders & bit(stripe->places[i].lender));
    return count;
}

bool repair_is_leaving(const struct repair *repair, const struct stripe *stripe)
{
    return repair->view.leaving &&
           chunks_outside(repair, stripe, repair->view.leaving) < chunks_outside(repair, stripe, 0);
}

bool repair_can_read(const struct repair *repair, const struct stripe *stripe)
{
    return stripe->local ||
           chunks_outside(repair, stripe, repair->view.away) >= repair->store->shape.data;
}

static bool is_short(const struct repair *repair, const struct stripe *stripe)
{
    const struct shape *shape = &repair->store->shape;
    return chunks_outside(repair, stripe, repair->view.gone) < shape->width &&
           !places_have_data_on_disk(stripe->places, *shape);
}

/* Chunks leave the disk only for servers that lend more, or they would crowd out newer pages. */
static bool is_due(const struct repair *repair, const struct stripe *stripe)
{
    const struct pool_view *view = &repair->view;
    uint32_t on_disk = chunks_outside(repair, stripe, UINT64_MAX);
    uint32_t on_servers = chunks_outside(repair, stripe, view->gone) - on_disk;
    uint32_t possible = on_disk ? view->roomy_width : view->width;
    return stripe->is_damaged || repair_is_leaving(repair, stripe) ||
           (on_servers < possible && possible >= repair->store->shape.data);
}

void repair_check(struct repair *repair, const struct stripe *stripe)
{
    if (repair->store->shape.parity && is_short(repair, stripe)) {
        if (!atomic_exchange(&repair->store->has_short_stripes, true))
            log_line(LOG_INFO, "some pages were written short of redundancy");
        /* The round in hand may be past it. */
        repair->has_skipped = true;
    }
    if (is_due(repair, stripe))
        repair_start_over(repair);
}

static void conclude(struct repair *repair)
{
    const struct store *store = repair->store;
    const struct pool_view *view = &repair->view;
    if (repair->has_skipped || view->away != view->gone ||
        (view->gone && view->width < store->shape.width))
        return;
    if (store->shape.parity)
        log_line(LOG_INFO, "every page has full redundancy: repair moved %s in %.2f s",
                 SIZE_TEXT((store->pages_repaired - repair->pages_before) * PAGE_BYTES),
                 (double)(clock_now() - repair->began_at) / SECOND);
    repair->began_at = 0;
    repair->has_warned_of_no_spare &= view->gone != 0;
    repair->store->has_short_stripes = false;
}

uint32_t repair_next(struct repair *repair)
{
    struct catalog *catalog = &repair->store->catalog;
    const struct shape *shape = &repair->store->shape;
    for (int checked = 0; repair->stripes_to_check > 0 && checked < STRIPES_CHECKED_AT_ONCE;
         checked++) {
        if (--repair->stripes_to_check == 0) {
            conclude(repair);
            break;
        }
        repair->cursor = repair->cursor > 1 ? repair->cursor - 1 : repair->highest;
        const struct stripe *stripe = catalog_stripe(catalog, repair->cursor);
        /* One that is still local is checked once it has been written. */
        if (stripe->local || stripe->live_bytes == 0)
            continue;
        if (!is_due(repair, stripe) || !repair_can_read(repair, stripe) ||
            repair->view.width < shape->data)
            repair->has_skipped |= is_short(repair, stripe);
        else if (catalog_try_pin(catalog, repair->cursor))
            return repair->cursor;
    }
    return 0;
}
