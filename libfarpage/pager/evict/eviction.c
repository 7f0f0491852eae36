#include "pager/evict/eviction.h"

#include "base/clock.h"
#include "base/stop.h"
#include "contract/markers.h"
#include "contract/message.h"
#include "pager/space/layout_events.h"

#include <errno.h>
#include <string.h>

#define KEPT_RETRY_INTERVAL (250 * MILLISECOND)
#define RETRY_INTERVAL MILLISECOND
#define LONGEST_GRACE_WAIT SECOND
enum {
    KEPT_RETRY_SHARE = 16,
    MOST_STRANDED_ORDERS = 5000,
};

/* Events may yet change where the order's pages belong. */
static bool has_pages_in_transit(const struct space *space)
{
    return space->held || space->displaced.has_leaving;
}

bool eviction_can_order(const struct space *space, uint64_t now)
{
    mutex_assert_held(&space->lock);
    return space->life == SPACE_ATTACHED && space->phase == PHASE_ARMED && !space->frozen &&
           !has_pages_in_transit(space) && space->eviction.kind == ORDER_NONE &&
           now >= space->eviction.not_before;
}

void eviction_remind(struct space *space)
{
    mutex_assert_held(&space->lock);
    if (space->eviction.unsent)
        space->eviction.unsent = message_signal(space->process.socket, MESSAGE_ORDER) < 0;
}

void eviction_send_order(struct space *space, enum order_kind kind)
{
    mutex_assert_held(&space->lock);
    struct order *order = &space->process.mailbox->order;
    space->eviction.kind = kind;
    order->huge_bytes = space->may_be_huge ? space->pager->least_huge_bytes : 0;
    order->kind = kind; /* Publishes the rest to the agent. */
    space->eviction.unsent = true;
    eviction_remind(space);
}

void eviction_end_order(struct space *space)
{
    mutex_assert_held(&space->lock);
    space->eviction.kind = ORDER_NONE;
    space->eviction.blocked_since = 0;
    space->eviction.stalled = false;
}

/* NULL if the victim has been discarded, or is back in the process. */
static struct page *leaving_page(const struct space *space, uint32_t index)
{
    struct page *page =
        page_table_find(&space->pages.table, space->eviction.victims[index].address);
    return page && page->state == PAGE_LEAVING && page->mark == index ? page : NULL;
}

/* UFFDIO_MOVE would take a page from a foreign mapping just as well. */
static bool victims_are_ours(struct space *space)
{
    const struct eviction *eviction = &space->eviction;
    const struct victim *end = eviction->victims + eviction->count;
    for (const struct victim *victim = eviction->victims; victim < end;) {
        struct range rest = {victim->address, ADDRESS_LIMIT};
        struct range part;
        if (!range_set_next(&space->ranges, &rest, &part))
            return false;
        while (++victim < end && victim->address < part.end)
            ;
        part.end = victim[-1].address + PAGE_BYTES;
        if (!layout_forget_foreign(space, part))
            return false;
    }
    return true;
}

/* Looks at a few neighbours only: it just saves the agent a system call. */
static bool is_beside_hole(const struct space *space, uint64_t address)
{
    for (uint64_t flip = PAGE_BYTES; flip < HUGE_PAGE_BYTES; flip *= 2) {
        const struct page *page = page_table_find(&space->pages.table, address ^ flip);
        if (page && page_state_is_away(page->state) && page->state != PAGE_LEAVING)
            return true;
    }
    return false;
}

/* Neighbours go as one range, which costs the process one TLB shootdown. */
static void order_victims(struct space *space, enum order_kind kind)
{
    struct eviction *eviction = &space->eviction;
    struct order *order = &space->process.mailbox->order;
    page_out_sort(eviction->victims, eviction->count);

    for (uint32_t i = 0; i < eviction->count; i++) {
        order->homes[i] = eviction->victims[i].address;
        order->outcomes[i] = MOVE_UNTRIED;
        order->unsure[i] = false;
        order->beside_hole[i] = (i == 0 || order->homes[i] != order->homes[i - 1] + PAGE_BYTES) &&
                                is_beside_hole(space, order->homes[i]);
        if (kind == ORDER_MOVE)
            page_table_find(&space->pages.table, order->homes[i])->mark = i;
    }
    order->page_count = eviction->count;
    order->staged_from = NOT_STAGED;
    order->cancelled = false;
    if (kind == ORDER_MOVE && !victims_are_ours(space))
        order->cancelled = true;
    eviction_send_order(space, kind);
}

/* Staged pages keep their places in the order, and may have new homes. */
static void order_finish(struct space *space)
{
    struct eviction *eviction = &space->eviction;
    struct order *order = &space->process.mailbox->order;
    bool certain = true;
    for (uint32_t i = 0; i < eviction->count; i++)
        if (leaving_page(space, i))
            certain &=
                layout_forget_foreign(space, range_of_pages(eviction->victims[i].address, 1));
    for (uint32_t i = 0; i < eviction->count; i++)
        order->homes[i] = leaving_page(space, i) ? eviction->victims[i].address : 0;
    order->cancelled = !certain;
    eviction_send_order(space, ORDER_FINISH);
}

static void order_fence(struct space *space)
{
    struct order *order = &space->process.mailbox->order;
    struct range_set *unfenced = &space->unfenced;
    size_t count = min_u64(unfenced->count, ORDER_PAGES);
    const struct range *first = &unfenced->items[unfenced->count - count];
    memcpy(order->ranges, first, count * sizeof *first);
    order->range_count = (uint32_t)count;
    range_set_remove(unfenced, (struct range){first->start, ADDRESS_LIMIT});
    eviction_send_order(space, space->eviction.given_up ? ORDER_UNFENCE : ORDER_FENCE);
}

static void order_second_try(struct space *space)
{
    struct eviction *eviction = &space->eviction;
    uint32_t count = 0;
    for (uint32_t i = 0; i < eviction->count; i++) {
        struct page *page = page_table_find(&space->pages.table, eviction->victims[i].address);
        if (!page || page->state != PAGE_KEPT || page->pinned)
            continue;
        page_set_move(&space->pages, page, PAGE_LEAVING);
        eviction->victims[count++] = eviction->victims[i];
    }
    eviction->count = count;
    order_victims(space, ORDER_MOVE);
}

/* Not while the victims are LEAVING: unsharing can fault. False if they have to stay. */
static bool order_unsharing(struct space *space)
{
    struct eviction *eviction = &space->eviction;
    if (fork_grace_has_ended(&eviction->grace, space->process.pid, space->process.agent_tid))
        order_victims(space, ORDER_UNSHARE);
    else if (clock_now() - eviction->grace.began_at < LONGEST_GRACE_WAIT)
        eviction->not_before = clock_now() + RETRY_INTERVAL;
    else
        eviction->count = 0;
    return eviction->count > 0;
}

bool eviction_prepare(struct space *space)
{
    mutex_assert_held(&space->lock);
    if (space->eviction.staged)
        order_finish(space);
    else if (space->unfenced.count > 0)
        order_fence(space);
    else if (space->eviction.forking || space->eviction.given_up)
        return true;
    else if (space->eviction.count == 0)
        return false;
    else if (space->eviction.second_try)
        order_second_try(space);
    else
        return order_unsharing(space);
    return true;
}

static void pick_kept(struct space *space)
{
    struct eviction *eviction = &space->eviction;
    while (eviction->count < space->pager->order_pages && eviction->retries_due > 0) {
        uint64_t address;
        struct page *page = page_queue_pop(&space->pages.kept, &address);
        if (!page) {
            eviction->retries_due = 0;
        } else if (!page->pinned) {
            eviction->retries_due--;
            eviction->victims[eviction->count++] = page_out_isolate(&space->pages, address, page);
        }
    }
}

bool eviction_has_retries(struct space *space, uint64_t now)
{
    mutex_assert_held(&space->lock);
    struct eviction *eviction = &space->eviction;
    uint64_t address;
    if (!page_queue_peek(&space->pages.kept, &address)) {
        eviction->retries_due = 0;
    } else if (now - eviction->kept_retried_at >= KEPT_RETRY_INTERVAL) {
        eviction->kept_retried_at = now;
        uint64_t share = max_u64(space->pages.counts[PAGE_KEPT] / KEPT_RETRY_SHARE, ORDER_PAGES);
        eviction->retries_due = max_u64(eviction->retries_due, share);
    }
    return eviction->retries_due > 0;
}

void eviction_start(struct space *space)
{
    mutex_assert_held(&space->lock);
    struct eviction *eviction = &space->eviction;
    struct policy_clock policy_clock = page_set_clock(&space->pages);
    /* They take turns with other pages, which make room for sure. */
    eviction->retrying =
        eviction->retries_due > 0 &&
        (!eviction->retrying || replacement_coldness(&space->pages.resident, policy_clock) < 0);
    if (eviction->retrying)
        pick_kept(space);
    else
        eviction->count =
            page_out_pick(&space->pages, eviction->victims, space->pager->order_pages);
    order_victims(space, ORDER_MOVE);
}

bool eviction_start_within(struct space *space, struct range *rest)
{
    mutex_assert_held(&space->lock);
    struct eviction *eviction = &space->eviction;
    eviction->retrying = false;
    uint64_t address;
    struct page *page;
    while (eviction->count < space->pager->order_pages &&
           (page = page_table_next(&space->pages.table, rest, &address))) {
        /* What held a KEPT page back may have ended since. */
        if (page->pinned || (page->state != PAGE_RESIDENT && page->state != PAGE_KEPT))
            continue;
        page->use_once = true;
        page->heat = page->chances = 0;
        eviction->victims[eviction->count++] = page_out_isolate(&space->pages, address, page);
    }
    if (eviction->count == 0)
        return false;
    order_victims(space, ORDER_MOVE);
    return true;
}

/* The agent did not get to a victim. If a hint named it, it gets another turn. */
static void retry_if_hinted(struct space *space, uint64_t address)
{
    struct hint *hint = &space->hint;
    if (!hint->evicting || hint->allowance == 0 || address < hint->whole.start ||
        address >= hint->whole.end)
        return;
    hint->allowance--;
    hint->rest.start = min_u64(hint->rest.start, address);
}

static void note_staged(struct space *space, bool stranded)
{
    struct eviction *eviction = &space->eviction;
    eviction->stranded_orders = stranded ? eviction->stranded_orders + 1 : 0;
    if (stranded)
        eviction->not_before = clock_now() + RETRY_INTERVAL;
    if (eviction->stranded_orders > MOST_STRANDED_ORDERS)
        stop_job("process %d changed, by an inline call, the protection of a page that the kernel "
                 "holds, as for "
                 "vmsplice, just as it was leaving: it can neither leave nor go back",
                 space->process.pid);
}

/* `frames` has one for each victim. Pages that were busy, or are staged, stay as the victims. */
static void sort_out(struct space *space, const uint32_t *frames)
{
    struct eviction *eviction = &space->eviction;
    const struct mailbox *mailbox = space->process.mailbox;
    struct evicted evicted[ORDER_PAGES];
    uint32_t evicted_count = 0;
    uint32_t newly_kept = 0;
    struct victim busy[ORDER_PAGES];
    uint32_t busy_count = 0;
    bool stranded = false;
    eviction->staged = false;
    for (uint32_t i = 0; i < eviction->count; i++) {
        struct victim victim = eviction->victims[i];
        struct page *page = leaving_page(space, i);
        enum move_outcome outcome = mailbox->order.outcomes[i];
        eviction->staged |= move_outcome_is_staged(outcome);
        stranded |= outcome == MOVE_STRANDED;
        if (!page || outcome != MOVE_DONE)
            frames_release(&space->pager->frames, frames[i]);
        if (!page || move_outcome_is_staged(outcome))
            continue;

        if (outcome == MOVE_DONE) {
            evicted[evicted_count++] = (struct evicted){page, victim.address, frames[i]};
        } else if (outcome == MOVE_ABSENT) {
            page_set_forget(&space->pages, page);
        } else if (outcome == MOVE_UNTRIED && !page->pinned) {
            page_out_restore(&space->pages, victim, page);
            retry_if_hinted(space, victim.address);
        } else {
            page_set_enter(&space->pages, victim.address, page, PAGE_KEPT);
            if (outcome == MOVE_BUSY && !eviction->second_try)
                busy[busy_count++] = victim;
            else
                newly_kept++;
        }
    }
    page_out_deactivate(&space->pages, evicted, evicted_count);
    /*
     * Most holds are brief. Older KEPT pages are tried as fast as new ones come, and for as long as
     * that frees some, so that only lasting holds pile up.
     */
    eviction->retries_due += 2 * (uint64_t)(eviction->retrying ? evicted_count : newly_kept);
    note_staged(space, stranded);
    if (!eviction->staged) {
        memcpy(eviction->victims, busy, busy_count * sizeof *busy);
        eviction->count = busy_count;
    }
    eviction->second_try = false;
    space->pager->pages_evicted += evicted_count;
}

static bool is_ready_to_collect(const struct space *space)
{
    return space->eviction.kind != ORDER_NONE && space->eviction.kind != ORDER_LIST &&
           !has_pages_in_transit(space) && space->process.mailbox->order.kind == ORDER_NONE;
}

/* A page that is away without a marker would be taken for discarded. False: try again later. */
static bool confirm_markers(struct space *space)
{
    struct order *order = &space->process.mailbox->order;
    if (!memchr(order->unsure, true, space->eviction.count))
        return true;
    if (!layout_settle(space))
        return false;
    for (uint32_t i = 0; i < space->eviction.count; i++) {
        struct victim victim = space->eviction.victims[i];
        /* Only a page map can force a marker. */
        bool may_lack_it = victim.remapped || space->process.pagemap < 0;
        if (order->unsure[i] && may_lack_it && leaving_page(space, i)) {
            int status = markers_set(space->process.uffd, range_of_pages(victim.address, 1));
            if (status == -EAGAIN || status == -ENOMEM)
                return false;
        }
        order->unsure[i] = false;
    }
    return true;
}

static bool take_in_pages(struct space *space, enum copying copying)
{
    const struct mailbox *mailbox = space->process.mailbox;
    struct frames *frames = &space->pager->frames;
    uint32_t taken[ORDER_PAGES];
    uint32_t count = space->eviction.count;
    if (!confirm_markers(space) || !frames_take(frames, count, taken))
        return false;

    if (copying == COPY_UNLOCKED)
        space_unlock(space);
    for (uint32_t i = 0; i < count; i++)
        if (mailbox->order.outcomes[i] == MOVE_DONE)
            memcpy(frame_bytes(frames, taken[i]), mailbox->pages[i], PAGE_BYTES);
    if (copying == COPY_UNLOCKED)
        space_lock(space);

    /* A handler or a fork may have collected the order meanwhile. */
    bool still_ready = is_ready_to_collect(space);
    if (still_ready)
        sort_out(space, taken);
    while (!still_ready && count > 0)
        frames_release(frames, taken[--count]);
    return still_ready;
}

static bool has_pages(const struct eviction *eviction)
{
    return eviction->kind == ORDER_MOVE || eviction->kind == ORDER_FINISH;
}

bool eviction_awaits_frames(const struct space *space)
{
    mutex_assert_held(&space->lock);
    return is_ready_to_collect(space) && has_pages(&space->eviction) &&
           space->pager->frames.free_count < space->eviction.count;
}

bool eviction_collect(struct space *space, enum copying copying)
{
    mutex_assert_held(&space->lock);
    struct eviction *eviction = &space->eviction;
    if (!is_ready_to_collect(space) || (has_pages(eviction) && !take_in_pages(space, copying)))
        return false;
    eviction->second_try |= eviction->kind == ORDER_UNSHARE;
    eviction_end_order(space);
    return true;
}
