#include "pager/space/inbox.h"

#include "base/clock.h"
#include "contract/markers.h"
#include "contract/message.h"
#include "pager/kernel/mappings.h"
#include "pager/space/space.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum {
    /* A shorter run does not repay waking the agent, and the shootdown. */
    SHORTEST_RUN = 24,
    BUDGET_PER_INBOX_PAGE = 12,
    FIRST_MARK = MARK_MASK + 1 - INBOX_RUNS, /* Above those of all fetches. */
};

_Static_assert(INBOX_RUNS *INBOX_RUN_PAGES + TABLE_PROVISION <= QUEUE_PROVISION,
               "a fault that collects the inbox allocates nothing");

#define RECALL_AFTER (20 * MILLISECOND)
#define REST_AFTER_FAILURE (50 * MILLISECOND)
#define CLOSE_AFTER (250 * MILLISECOND)

static uint32_t most_spares(const struct pager *pager)
{
    return 2 * pager->order_pages - 1;
}

static int64_t whole_charge(const struct pager *pager)
{
    return (int64_t)(INBOX_RUNS * min_u64(pager->window_pages, INBOX_RUN_PAGES)) +
           most_spares(pager);
}

static void charge(struct space *space, int64_t pages)
{
    space->inbox.charge += pages;
    space_charge(space, pages);
}

/* The charge grows with the runs that come, out of free room, so that a few cost next to nothing.
 */
static bool try_to_open(struct space *space, uint32_t pages)
{
    struct pager *pager = space->pager;
    int64_t whole = whole_charge(pager);
    if (space->inbox.charge == whole)
        return true;
    int64_t room = budget_strict_room(&pager->budget);
    if (room <= 0)
        return false;
    if (space->inbox.charge == 0 &&
        ++pager->inbox_count * whole > pager->budget.limit / BUDGET_PER_INBOX_PAGE) {
        pager->inbox_count--;
        return false;
    }
    charge(space, (int64_t)min_u64(min_u64(pages, (uint64_t)room),
                                   (uint64_t)(whole - space->inbox.charge)));
    return space->inbox.charge == whole;
}

uint32_t inbox_post(struct space *space, struct range home, const uint8_t *bytes,
                    struct placement placement)
{
    mutex_assert_held(&space->lock);
    struct inbox_state *inbox = &space->inbox;
    struct mailbox *mailbox = space->process.mailbox;
    uint32_t count = (uint32_t)min_u64(range_bytes(home) / PAGE_BYTES, INBOX_RUN_PAGES);
    if (count < SHORTEST_RUN || space->life != SPACE_ATTACHED || space->process.pagemap < 0 ||
        __builtin_popcountll(placement.nodes) > 1)
        return 0;
    uint64_t now = clock_now();
    inbox_collect(space);
    if (now < inbox->not_before)
        return 0;
    inbox->used_at = now;
    if (inbox->posted - inbox->collected == INBOX_RUNS || !try_to_open(space, count))
        return 0;

    uint32_t index = inbox->posted++ % INBOX_RUNS;
    inbox->runs[index] = (struct posted_run){range_of_pages(home.start, count), now, 0, 0};
    PAGE_TABLE_FOREACH (at, &space->pages.table, inbox->runs[index].home)
        at.page->mark = FIRST_MARK + index;
    memcpy(mailbox->inbox_pages[index], bytes, count * PAGE_BYTES);
    mailbox->inbox.runs[index] =
        (struct inbox_run){.home = home.start, .count = count, .placement = placement};
    mailbox->inbox.most_spares = most_spares(space->pager);
    mailbox->inbox.posted = inbox->posted; /* Publishes the rest to the agent. */
    message_signal_once(space->process.socket, MESSAGE_INBOX, &mailbox->inbox.is_announced);
    return count;
}

bool inbox_has_page(const struct page *page)
{
    return page->state == PAGE_FETCHING && page->mark >= FIRST_MARK;
}

void inbox_add_waiters(struct space *space, const struct page *page, uint64_t count,
                       uint64_t waiting_since_sum)
{
    mutex_assert_held(&space->lock);
    struct posted_run *run = &space->inbox.runs[page->mark - FIRST_MARK];
    run->waiters += count;
    run->waiting_since_sum += waiting_since_sum;
}

/* Whoever waits for a page that was not installed faults again, and meets its new state. */
static void end_run(struct space *space, struct inbox_run result)
{
    struct inbox_state *inbox = &space->inbox;
    uint32_t index = inbox->collected++ % INBOX_RUNS;
    const struct posted_run *run = &inbox->runs[index];
    struct range failed = {range_of_pages(run->home.start, result.installed).end, run->home.end};
    bool keeps_copies = store_welcomes_copies(space->pager->store);
    PAGE_TABLE_FOREACH (at, &space->pages.table, run->home) {
        if (at.page->state != PAGE_FETCHING || at.page->mark != FIRST_MARK + index)
            continue;
        if (at.address >= failed.start) {
            page_set_move(&space->pages, at.page, PAGE_FAR);
            continue;
        }
        page_set_make_resident(&space->pages, at.address, at.page);
        if (!keeps_copies)
            space_drop_slot(space, at.page);
    }
    if (!range_is_empty(failed)) {
        if (result.unsure)
            range_set_add(&inbox->unsure, failed);
        inbox->not_before = clock_now() + REST_AFTER_FAILURE;
        uffd_wake(space->process.uffd, failed);
    }
    space->pager->pages_reused += result.reused;
    /* In a time namespace the agent has another clock. */
    uint64_t ended_sum =
        max_u64(min_u64(result.ended_at, clock_now()), run->posted_at) * run->waiters;
    inbox->waits += run->waiters;
    inbox->wait_time += ended_sum - min_u64(ended_sum, run->waiting_since_sum);
}

void inbox_collect(struct space *space)
{
    mutex_assert_held(&space->lock);
    struct inbox_state *inbox = &space->inbox;
    while (inbox->collected != inbox->posted &&
           inbox->collected != space->process.mailbox->inbox.concluded)
        end_run(space, space->process.mailbox->inbox.runs[inbox->collected % INBOX_RUNS]);
}

void inbox_recall_locked(struct space *space, struct range range)
{
    struct inbox_state *inbox = &space->inbox;
    struct inbox *shared = &space->process.mailbox->inbox;
    inbox_collect(space);
    bool is_affected = false;
    for (uint32_t number = inbox->collected; number != inbox->posted; number++)
        is_affected |= !range_is_empty(range_overlap(inbox->runs[number % INBOX_RUNS].home, range));
    if (!is_affected)
        return;

    shared->concluded = inbox->posted;
    while (inbox->collected != inbox->posted) {
        /* Only an agent that was killed leaves a run begun. */
        uint32_t index = inbox->collected % INBOX_RUNS;
        if (shared->runs[index].unsure)
            range_set_add(&inbox->to_mark, inbox->runs[index].home);
        end_run(space, (struct inbox_run){.ended_at = clock_now()});
    }
}

bool inbox_recall(struct space *space)
{
    inbox_collect(space);
    if (space->inbox.collected == space->inbox.posted)
        return true;
    if (!move_lock_try(space->process.mailbox, MOVE_LOCK_PAGER))
        return false;
    inbox_recall_locked(space, ALL_ADDRESSES);
    move_lock_release(space->process.mailbox);
    return true;
}

void inbox_follow_remap(struct space *space, struct range from, uint64_t to)
{
    mutex_assert_held(&space->lock);
    struct inbox_state *inbox = &space->inbox;
    SCOPED_RANGE_SET moved = range_set_on_heap();
    range_set_add_within(&moved, &inbox->unsure, from);
    range_set_add_within(&moved, &inbox->to_mark, from);
    for (size_t i = 0; i < moved.count; i++)
        range_set_add(&inbox->to_mark, (struct range){to + (moved.items[i].start - from.start),
                                                      to + (moved.items[i].end - from.start)});
}

bool inbox_settle(struct space *space)
{
    mutex_assert_held(&space->lock);
    struct inbox_state *inbox = &space->inbox;
    for (size_t i = 0; i < inbox->to_mark.count; i++) {
        PAGE_TABLE_FOREACH (at, &space->pages.table, inbox->to_mark.items[i]) {
            int status = at.page->state == PAGE_FAR
                             ? markers_set(space->process.uffd, range_of_pages(at.address, 1))
                             : 0;
            if (status == -EAGAIN || status == -ENOMEM)
                return false;
        }
    }
    range_set_clear(&inbox->to_mark);
    range_set_clear(&inbox->unsure);
    return true;
}

static void uncharge(struct space *space)
{
    if (space->inbox.charge == 0)
        return;
    charge(space, -space->inbox.charge);
    space->pager->inbox_count--;
}

/* The charge stays until the agent has freed its spares. */
static void close_inbox(struct space *space)
{
    struct mailbox *mailbox = space->process.mailbox;
    mailbox->inbox.most_spares = 0;
    if (mailbox->inbox.spares > 0 || space->eviction.kind != ORDER_NONE) {
        message_signal_once(space->process.socket, MESSAGE_INBOX, &mailbox->inbox.is_announced);
        return;
    }
    madvise(mailbox->inbox_pages, sizeof mailbox->inbox_pages, MADV_REMOVE);
    uncharge(space);
}

bool inbox_maintain(struct space *space, uint64_t now)
{
    struct inbox_state *inbox = &space->inbox;
    inbox_collect(space);
    if (inbox->collected == inbox->posted) {
        if (inbox->charge > 0 && now > inbox->used_at + CLOSE_AFTER)
            close_inbox(space);
        return false;
    }
    /* The agent may be stopped, dead, or waiting for one of these very pages. */
    if (now > inbox->runs[inbox->collected % INBOX_RUNS].posted_at + RECALL_AFTER)
        inbox_recall(space);
    return true;
}

void inbox_clear(struct space *space)
{
    mutex_assert_held(&space->lock);
    space->inbox.collected = space->inbox.posted;
    range_set_clear(&space->inbox.to_mark);
    range_set_clear(&space->inbox.unsure);
    uncharge(space);
}
