#include "pager/calls.h"

#include "base/clock.h"
#include "contract/message.h"
#include "pager/arming.h"
#include "pager/exit_watch.h"
#include "pager/hints.h"
#include "pager/layout.h"
#include "pager/mappings.h"
#include "pager/reclaimer.h"
#include "pager/uffd.h"

bool calls_is_doorbell(const struct space *space, uint64_t address)
{
    return address - space->process.window - offsetof(struct window, doorbells) <
           DOORBELLS * PAGE_BYTES;
}

/* Counts what is paged in `range` as writable, and arms the space if that no longer fits. */
static void charge_writable(struct space *space, struct range range)
{
    if (space->phase != PHASE_UNARMED)
        return;
    for (struct range part; range_set_next(&space->ranges, &range, &part);)
        range_set_add(&space->writable, part);

    int64_t pages = (int64_t)(space->writable.bytes / PAGE_BYTES);
    if (pages - space->reserved <= budget_strict_room(&space->pager->budget) ||
        !arming_is_possible(space)) {
        space_reserve(space, pages);
        return;
    }
    arming_begin(space);
    arming_advance(space);
    reclaimer_wake(space->pager->reclaimer);
}

static void cover_gap(struct space *space, struct range gap)
{
    bool armed = space->phase != PHASE_UNARMED;
    if (!uffd_register(space->process.uffd, gap, armed)) {
        log_line(LOG_INFO, "process %d keeps %llu bytes local that the kernel would not register",
                 space->process.pid, (unsigned long long)range_bytes(gap));
        return;
    }
    range_set_remove(&space->dontfork, gap);
    if (space->process.pagemap < 0) {
        range_set_add(&space->ranges, gap);
        return;
    }
    /* Another thread may have unmapped some of it before the registration, with no event. */
    mappings_scan(space->process.pagemap, gap, SCAN_REGISTERED, &space->ranges);
    if (armed)
        arming_adopt(space, gap);
}

static bool cover(struct space *space, struct range range, uint64_t writable_end)
{
    if (!layout_forget_foreign(space, range))
        return false;
    for (struct range rest = range, gap; range_set_next_gap(&space->ranges, &rest, &gap);)
        cover_gap(space, gap);
    charge_writable(space, (struct range){range.start, min_u64(writable_end, range.end)});
    return true;
}

/* No event tells how far a mapping has grown. The new part is like its first page. */
static void note_growth(struct space *space, struct range range)
{
    struct range first = range_of_pages(range.start, 1);
    if (!range_set_overlaps(&space->ranges, first))
        return;
    for (struct range rest = range, gap; range_set_next_gap(&space->ranges, &rest, &gap);)
        cover_gap(space, gap);
    if (range_set_overlaps(&space->dontfork, first))
        range_set_add(&space->dontfork, range);
    if (range_set_overlaps(&space->writable, first))
        charge_writable(space, range);
}

/* The caller touches the pages afterwards, which brings back those that are away. */
static bool pin(struct space *space, struct range range)
{
    for (struct range part; range_set_next(&space->ranges, &range, &part);) {
        for (uint64_t address = part.start; address < part.end; address += PAGE_BYTES) {
            struct page *page = page_table_ensure(&space->table, address);
            page->pinned |= PIN_NEEDED;
            if (page->state == PAGE_LEAVING)
                return false;
            if (page->state == PAGE_RESIDENT)
                space_move(space, page, PAGE_KEPT);
        }
    }
    return true;
}

static bool perform(struct fetcher *fetcher, struct space *space, enum call_kind kind,
                    const struct call *call)
{
    /* The program can scribble on its mailbox, and the page table must survive that. */
    struct range range = {page_floor(call->range.start), page_ceil(call->range.end)};
    range = range_overlap(range, ALL_ADDRESSES);
    switch (kind) {
    case CALL_COVER:
        return cover(space, range, page_ceil(call->writable_end));
    case CALL_REMAPPED:
        if (!layout_forget_foreign(space, range))
            return false;
        note_growth(space, range);
        break;
    case CALL_GROWING:
        return layout_forget_vanished(space, range);
    case CALL_DETACHING:
        return layout_forget_foreign(space, range);
    case CALL_UNGUARDING:
        return layout_forget_guarded(space, range);
    case CALL_WRITABLE:
        charge_writable(space, range);
        break;
    case CALL_DONTFORK:
        range_set_add(&space->dontfork, range);
        break;
    case CALL_DOFORK:
        range_set_remove(&space->dontfork, range);
        break;
    case CALL_PIN:
        return pin(space, range);
    case CALL_WAKE_AGENT:
        message_signal(space->process.socket, MESSAGE_MIRROR);
        break;
    case CALL_SETTLE:
        space->process.mailbox->starving = clock_now() < space->starving_until;
        break;
    case CALL_CORE_SETUP:
        if (exit_watch)
            exit_watch->alive(space, true);
        break;
    case CALL_FIND_TOUCHED: {
        uint64_t address;
        bool found = page_table_next(&space->table, &range, &address) != NULL;
        space->process.mailbox->call.range.start = found ? address : call->range.end;
        break;
    }
    case CALL_PREFETCH:
    case CALL_EVICT:
    case CALL_KEEP:
    case CALL_RELEASE:
        return hints_follow(fetcher, space, kind, range);
    case CALL_REFENCE:
    case CALL_NONE:
        break;
    }
    return true;
}

bool calls_answer(struct fetcher *fetcher, struct space *space)
{
    struct call *call = &space->process.mailbox->call;
    enum call_kind kind = call->kind;
    if (kind == CALL_NONE)
        return true;

    /* An older event about the same addresses must not undo what this call records. */
    arming_advance(space);
    if (space->phase == PHASE_ARMING || !layout_settle(space) ||
        !perform(fetcher, space, kind, call) || space->phase == PHASE_ARMING)
        return false;
    /* A range with nothing paged keeps its huge pages. */
    bool if_paged = kind == CALL_REFENCE || kind == CALL_REMAPPED;
    call->must_fence = space->phase == PHASE_ARMED &&
                       (!if_paged || range_set_overlaps(&space->ranges, call->range));
    call->kind = CALL_NONE;
    return true;
}
