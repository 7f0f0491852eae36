#include "pager/space/remap.h"

#include "base/stop.h"
#include "pager/kernel/mappings.h"
#include "pager/kernel/threads.h"
#include "pager/space/layout_events.h"

#include <stdlib.h>

/*
 * Which of two mappings left an address, where only the events still to come can prove it. The
 * older one leaves each page exactly once, and nothing is served until all events have been read.
 */
struct presumption {
    struct range_set registered; /* The newer mapping's `registered`. */
    struct range_set unopposed; /* Some of this must have no other event that may be the older's. */
    struct range_set undisputed; /* None of this may have one. */
    struct range_set awaited;    /* The newer mapping has changed, so an event must name it. */
};

struct held_remap {
    struct range_set ranges;
    struct page_table pages; /* By their new addresses. */
    bool intact;             /* All still mapped, after the event in hand was queued. */
    struct range source;     /* Until the unmap event that a remap ends with. */
    bool source_stays;       /* It was still mapped then, as after MREMAP_DONTUNMAP. */
    /* It took pages from a remap that was still in place: its own source, if that stays. */
    bool took_from_intact;
    bool lands_on_displaced;
    bool covers_displaced; /* That remap had landed on displaced pages, which may be this one's. */
    uint64_t reported_end;
    uint64_t to;
    struct range_set contested; /* Unmapped from it or from the old mapping: both have changed. */
    /*
     * All that was registered just after it took an old mapping's place, or empty. A mapping stands
     * still until its remap is read, so if the old one was moved, it is somewhere in here.
     */
    struct range_set registered;
    bool is_alone; /* No thread was left to report the old mapping, so it went without an event. */
    struct presumption presumed;
    struct held_remap *next;
};

void remap_transfer(struct space *space, struct page_table *source, struct range range,
                    struct page_table *destination, uint64_t to)
{
    mutex_assert_held(&space->lock);
    PAGE_TABLE_FOREACH (at, source, range) {
        uint64_t new_address = to + (at.address - range.start);
        if (at.page->state == PAGE_LEAVING) {
            space_cancel_order(space);
            space->eviction.victims[at.page->mark].address = new_address;
            space->eviction.victims[at.page->mark].remapped = true;
        }
        page_set_remap(&space->pages, at.page, destination, new_address);
    }
    page_table_prune(source, range);
}

/* Leaves each ready to grow, a zeroed one too. */
static void empty_range_sets(struct held_remap *held)
{
    range_set_free(&held->ranges);
    range_set_free(&held->contested);
    range_set_free(&held->registered);
    range_set_free(&held->presumed.registered);
    range_set_free(&held->presumed.unopposed);
    range_set_free(&held->presumed.undisputed);
    range_set_free(&held->presumed.awaited);
}

static void hold(struct space *space, struct held_remap *held)
{
    held->next = space->held;
    space->held = held;
}

static void drop_part(struct space *space, struct held_remap *held, struct range range)
{
    space_discard(space, &held->pages, range);
    range_set_remove(&held->ranges, range);
}

/* What lay there before was the remap's own destination, and has been unmapped. */
static void place(struct space *space, struct held_remap *held, struct range range)
{
    for (struct range rest = range, part; range_set_next(&held->ranges, &rest, &part);) {
        space_discard(space, &space->pages.table, part);
        remap_transfer(space, &held->pages, part, &space->pages.table, part.start);
        range_set_add(&space->ranges, part);
    }
    range_set_remove(&held->ranges, range);
}

/* Slow, and for rare cases. */
static struct mapping mapping_at(const struct space *space, uint64_t address)
{
    SCOPED_MAPPINGS mappings;
    mappings_read(space->process.smaps, &mappings);
    return mappings_find(&mappings, address);
}

static bool overlaps_held(const struct space *space, struct range range)
{
    for (const struct held_remap *held = space->held; held; held = held->next)
        if (range_set_overlaps(&held->ranges, range))
            return true;
    return false;
}

/* A new set of the parts of `range` where no remap has landed. Only there are markers the table's.
 */
static struct range_set unheld_parts(const struct space *space, struct range range)
{
    struct range_set parts = range_set_on_heap();
    range_set_add(&parts, range);
    for (const struct held_remap *held = space->held; held; held = held->next)
        range_set_remove_all(&parts, &held->ranges);
    return parts;
}

static void keep_unheld(struct space *space, struct range range)
{
    SCOPED_RANGE_SET parts = unheld_parts(space, range);
    for (size_t i = 0; i < parts.count; i++)
        displaced_keep(space, &space->pages.table, parts.items[i]);
}

static void follow_unheld(struct space *space, struct range from, uint64_t to)
{
    SCOPED_RANGE_SET parts = unheld_parts(space, from);
    for (size_t i = 0; i < parts.count; i++)
        displaced_follow_table(space, parts.items[i], to + (parts.items[i].start - from.start));
}

struct range remap_true_source(const struct space *space, struct range from, uint64_t to)
{
    mutex_assert_held(&space->lock);
    struct range destination = {to, to + range_bytes(from)};
    if (!range_set_overlaps(&space->ranges, destination) && !overlaps_held(space, destination))
        return from;

    SCOPED_MAPPINGS mappings;
    mappings_read(space->process.smaps, &mappings);
    uint64_t end = mappings_find(&mappings, to).range.end;
    /* If the source has gone, the thread is blocked on that event, and its mapping stands still. */
    if (end > to && !(mappings_find(&mappings, from.start).traits & MAPPING_REGISTERED))
        from.end = min_u64(from.end, from.start + end - to);
    return from;
}

/* The other sign of a length that was reported too long: the source's tail is unmapped first. */
static bool was_cut_short(struct space *space, struct held_remap *held, struct range unmapped)
{
    if (unmapped.start <= held->source.start || unmapped.start >= held->source.end ||
        unmapped.end != held->reported_end)
        return false;
    uint64_t end = held->to + (unmapped.start - held->source.start);
    bool could_be_another = held->source_stays || overlaps_held(space, unmapped);
    if (could_be_another && mapping_at(space, held->to).range.end != end)
        return false;

    drop_part(space, held, (struct range){end, ADDRESS_LIMIT});
    for (size_t i = 0; space->late && i < space->late->count; i++)
        if (space->late->events[i].to == held->to)
            space->late->events[i].from.end = unmapped.start;
    held->source.end = unmapped.start;
    return true;
}

void remap_probe(struct space *space)
{
    mutex_assert_held(&space->lock);
    SCOPED_RANGE_SET found = range_set_on_heap();
    for (struct held_remap *held = space->held; held; held = held->next) {
        range_set_clear(&found);
        for (size_t i = 0; space->process.pagemap >= 0 && i < held->ranges.count; i++)
            mappings_scan(space->process.pagemap, held->ranges.items[i], SCAN_REGISTERED, &found);
        held->intact = found.bytes == held->ranges.bytes;

        struct range first = range_of_pages(held->source.start, 1);
        if (space->process.pagemap >= 0 && !range_is_empty(held->source))
            mappings_scan(space->process.pagemap, first, SCAN_REGISTERED, &found);
        held->source_stays = space->process.pagemap < 0 || range_set_overlaps(&found, first);
    }
}

bool remap_covers_displaced(const struct space *space)
{
    const struct held_remap *held = space->held;
    while (held && !held->lands_on_displaced)
        held = held->next;
    return held != NULL;
}

/* Whether a mapping whose end has not been reported lay where `held` and `range` meet. */
static bool replaced_old_mapping(const struct space *space, const struct held_remap *held,
                                 struct range range)
{
    for (struct range part; range_set_next(&held->ranges, &range, &part);)
        if (range_set_overlaps(&space->ranges, part))
            return true;
    return false;
}

struct range remap_take_own_unmap(struct space *space, struct range unmapped)
{
    mutex_assert_held(&space->lock);
    for (struct held_remap *held = space->held; held; held = held->next) {
        if (held->source.start == unmapped.start && held->source.end == unmapped.end) {
            /* So its source did not stay, and what is mapped there may be the other remap. */
            if (held->took_from_intact && held->covers_displaced)
                stop_in_doubt(space);
            if (held->took_from_intact)
                displaced_doubt(space, unmapped);
            /* Only now is its length certain. */
            for (size_t i = 0; held->is_alone && i < held->ranges.count; i++) {
                space_discard(space, &space->pages.table, held->ranges.items[i]);
                range_set_remove(&space->ranges, held->ranges.items[i]);
            }
            held->source = (struct range){0};
            return held->source;
        }
    }
    for (struct held_remap *held = space->held; held; held = held->next) {
        uint64_t taken_end = held->source.end;
        if (was_cut_short(space, held, unmapped))
            return (struct range){taken_end, unmapped.end};
    }
    return unmapped;
}

/* Something has left `range`, for `landing` unless that is empty. */
static void test_presumptions(const struct space *space, struct range range, struct range landing)
{
    for (struct held_remap *held = space->held; held; held = held->next) {
        struct presumption *presumed = &held->presumed;
        if (range_set_overlaps(&presumed->awaited, range))
            range_set_clear(&presumed->awaited);
        if (!range_is_empty(landing) && !range_set_overlaps(&presumed->registered, landing))
            continue;
        bool opposes = range_set_overlaps(&presumed->unopposed, range);
        range_set_remove(&presumed->unopposed, range);
        if ((opposes && presumed->unopposed.count == 0) ||
            range_set_overlaps(&presumed->undisputed, range))
            stop_in_doubt(space);
    }
}

/* If it is still mapped, the event may be about an old mapping that had grown in place, unseen. */
static void unmap_part(struct space *space, struct held_remap *held, struct range range)
{
    for (struct range rest = range, part;
         held->intact && range_set_next(&held->ranges, &rest, &part);)
        displaced_doubt(space, part);
    displaced_keep(space, &held->pages, range);
    drop_part(space, held, range);
}

void remap_apply_unmap(struct space *space, struct range range)
{
    mutex_assert_held(&space->lock);
    test_presumptions(space, range, (struct range){0});
    keep_unheld(space, range);
    for (struct held_remap *held = space->held; held; held = held->next) {
        if (!range_set_overlaps(&held->ranges, range))
            continue;
        bool replaced = replaced_old_mapping(space, held, range);
        if (replaced && !held->intact)
            range_set_add_within(&held->contested, &held->ranges, range);
        else if (!replaced)
            unmap_part(space, held, range);
    }
}

void remap_apply_remove(struct space *space, struct range range)
{
    mutex_assert_held(&space->lock);
    keep_unheld(space, range);
    for (struct held_remap *held = space->held; held; held = held->next) {
        displaced_keep(space, &held->pages, range);
        space_discard(space, &held->pages, range);
    }
}

enum origin {
    ORIGIN_NOT_HELD,
    ORIGIN_HELD,          /* At least in part. */
    ORIGIN_HELD_OVER_OLD, /* What the table has there is the old mapping, whose event is to come. */
};

static struct presumption *presume(const struct space *space, struct held_remap *taker,
                                   const struct held_remap *held)
{
    if (held->registered.count == 0 || taker->presumed.registered.count > 0)
        stop_in_doubt(space);
    range_set_add_all(&taker->presumed.registered, &held->registered);
    return &taker->presumed;
}

/* Whether it was `held` that left `from`, or the mapping that it replaced. */
static enum origin identify(const struct space *space, const struct held_remap *held,
                            struct range from, struct held_remap *taker, uint64_t to)
{
    bool replaced = replaced_old_mapping(space, held, from);
    bool contested = held->contested.count > 0;
    bool may_be_old =
        held->registered.count == 0 || range_set_overlaps(&held->registered, range_of_pages(to, 1));
    if (replaced && !may_be_old) {
        if (contested)
            stop_in_doubt(space);
        return ORIGIN_HELD_OVER_OLD;
    }
    if (held->intact && range_set_overlaps(&space->ranges, from))
        return ORIGIN_NOT_HELD;
    if (contested) {
        if (may_be_old || range_set_overlaps(&space->ranges, from))
            stop_in_doubt(space);
        range_set_add_within(&presume(space, taker, held)->undisputed, &held->contested, from);
    } else if (replaced) {
        struct presumption *presumed = presume(space, taker, held);
        range_set_add_within(&presumed->unopposed, &held->ranges, from);
        range_set_intersect(&presumed->unopposed, &space->ranges);
        range_set_add_all(&presumed->awaited, &held->ranges);
        return ORIGIN_NOT_HELD;
    }
    return ORIGIN_HELD;
}

/* Takes the source's pages from held remaps, where the program has moved them on already. */
static enum origin take_from_held(struct space *space, struct range from, struct held_remap *taker,
                                  uint64_t to)
{
    enum origin taken = ORIGIN_NOT_HELD;
    for (struct held_remap *held = space->held; held; held = held->next) {
        if (!range_set_overlaps(&held->ranges, from))
            continue;
        enum origin origin = identify(space, held, from, taker, to);
        if (origin == ORIGIN_NOT_HELD)
            continue;
        /* Past its known extent it may have grown over the old mapping, or merged with another. */
        if (origin == ORIGIN_HELD_OVER_OLD)
            follow_unheld(space, from, to);
        taker->took_from_intact |= held->intact;
        taker->covers_displaced |= held->intact && held->lands_on_displaced;
        displaced_keep(space, &held->pages, from);
        remap_transfer(space, &held->pages, from, &taker->pages, to);
        range_set_remove(&held->ranges, from);
        taken = origin;
    }
    if (taken != ORIGIN_NOT_HELD && taker->presumed.unopposed.count > 0)
        stop_in_doubt(space);
    return taken;
}

/* An earlier remap to the same place has been undone since: it is the old mapping now. */
static void yield_destination(struct space *space, struct range destination)
{
    for (struct held_remap *held = space->held; held; held = held->next) {
        if (!range_set_overlaps(&held->ranges, destination))
            continue;
        if (replaced_old_mapping(space, held, destination))
            stop_in_doubt(space);
        place(space, held, destination);
    }
}

bool remap_hold(struct space *space, struct range from, uint64_t reported_end, uint64_t to)
{
    mutex_assert_held(&space->lock);
    struct range destination = {to, to + range_bytes(from)};
    struct held_remap *held = must_have(calloc(1, sizeof *held));
    empty_range_sets(held);
    range_set_add(&held->ranges, destination);

    test_presumptions(space, from, range_of_pages(to, 1));
    held->lands_on_displaced = displaced_follow_remap(space, from, to);
    keep_unheld(space, from);
    enum origin origin = take_from_held(space, from, held, to);
    if (origin != ORIGIN_HELD_OVER_OLD) {
        remap_transfer(space, &space->pages.table, from, &held->pages, to);
        range_set_remove(&space->ranges, from);
    }
    held->source = from;
    held->reported_end = reported_end;
    held->to = to;

    yield_destination(space, destination);
    hold(space, held);
    bool overtook = range_set_overlaps(&space->ranges, destination);
    if (overtook && space->process.pagemap >= 0)
        mappings_scan(space->process.pagemap, ALL_ADDRESSES, SCAN_REGISTERED, &held->registered);
    return overtook;
}

bool remap_count_callers(struct space *space)
{
    mutex_assert_held(&space->lock);
    struct held_remap *held = space->held;
    /* Unless its source stays, the remap's own thread is still in its call. */
    held->is_alone =
        held->registered.count > 0 &&
        !range_set_overlaps(&held->registered, range_of_pages(held->source.start, 1)) &&
        threads_count(space->process.pid, space->process.agent_tid, "RD") == 1;
    return !held->is_alone;
}

void remap_settle(struct space *space)
{
    mutex_assert_held(&space->lock);
    while (space->held) {
        struct held_remap *held = space->held;
        if (held->presumed.awaited.count > 0 && space->life != SPACE_GONE)
            stop_in_doubt(space);
        place(space, held, ALL_ADDRESSES);
        /* After MREMAP_DONTUNMAP the source is still there, and empty. */
        if (!range_is_empty(held->source) && space->process.pagemap >= 0)
            mappings_scan(space->process.pagemap, held->source, SCAN_REGISTERED, &space->ranges);
        space->held = held->next;
        empty_range_sets(held);
        free(held);
    }
}
