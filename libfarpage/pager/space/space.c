#include "pager/space/space.h"

#include "base/clock.h"
#include "base/stop.h"
#include "pager/kernel/mappings.h"
#include "pager/space/trace.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CLAIM_LIFETIME (10 * MILLISECOND)
enum {
    TURNS_PER_ORDER = 8
};

void space_charge(struct space *space, int64_t pages)
{
    int64_t before = space->charge < space->inherited ? space->charge : space->inherited;
    space->charge += pages;
    int64_t after = space->charge < space->inherited ? space->charge : space->inherited;
    if (after != before)
        budget_charge_shared(&space->pager->budget, after - before);
    if (pages != after - before)
        budget_charge(&space->pager->budget, pages - (after - before));
}

/* A page gives up its frame when it stops being INACTIVE, and its slot when it is forgotten. */
static void on_move(void *context, struct page *page, enum page_state to)
{
    struct space *space = context;
    int change = (int)page_state_is_charged(to) - (int)page_state_is_charged(page->state);
    if (page->state == PAGE_INACTIVE)
        frames_release(&space->pager->frames, page->mark);
    if (to == PAGE_UNTOUCHED)
        space_drop_slot(space, page);
    if (change != 0)
        space_charge(space, change);
    if (change > 0 && space->claim.pages > 0)
        budget_claim_use(&space->pager->budget, &space->claim);
}

struct space *space_create(struct pager *pager)
{
    struct space *space = must_have(calloc(1, sizeof *space));
    space->pager = pager;
    space->references = 1;
    mutex_init(&space->lock, RANK_SPACE);
    space->process = (struct process){.socket = -1, .uffd = -1, .smaps = -1, .pagemap = -1};
    space->ranges = space->unfenced = space->dontfork = range_set_on_heap();
    space->listed = space->listed_pins = range_set_on_heap();
    space->displaced.ranges = space->displaced.doubted = range_set_on_heap();
    space->inbox.unsure = space->inbox.to_mark = range_set_on_heap();
    page_set_init(&space->pages,
                  (struct page_owner){space, on_move, &pager->installs, &pager->budget.limit});
    return space;
}

void space_retain(struct space *space)
{
    space->references++;
}

void space_release(struct space *space)
{
    if (--space->references > 0)
        return;
    assert(!space->pages.table.root && !space->held && space->reserved == 0);

    const struct process *process = &space->process;
    int descriptors[] = {process->socket, process->uffd, process->smaps, process->pagemap};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    if (process->mailbox)
        munmap(process->mailbox, sizeof *process->mailbox);

    range_set_free(&space->ranges);
    range_set_free(&space->listed);
    range_set_free(&space->listed_pins);
    range_set_free(&space->displaced.doubted);
    range_set_free(&space->unfenced);
    range_set_free(&space->dontfork);
    range_set_free(&space->displaced.ranges);
    range_set_free(&space->inbox.unsure);
    range_set_free(&space->inbox.to_mark);
    page_set_destroy(&space->pages);
    free(space->eviction.grace.busy);
    free(space->faults);
    free(space);
}

void space_lock(struct space *space)
{
    mutex_lock(&space->lock);
}

void space_unlock(struct space *space)
{
    mutex_unlock(&space->lock);
}

bool space_memory_has_gone(const struct space *space)
{
    uint32_t installed;
    return uffd_install(space->process.uffd, space->process.agent_area, NULL, 1, true,
                        &installed) == INSTALL_GONE;
}

void space_provision(struct space *space)
{
    mutex_assert_held(&space->lock);
    page_set_provision(&space->pages);
    space->faults =
        must_have_room(space->faults, sizeof *space->faults,
                       space->fault_count + FAULTS_READ_AT_ONCE, &space->fault_capacity);
}

void space_retain_contents(struct space *space, const struct page *page)
{
    if (page->state == PAGE_INACTIVE)
        frames_retain(&space->pager->frames, page->mark);
    store_retain(space->pager->store, page->slot);
}

void space_drop_slot(struct space *space, struct page *page)
{
    mutex_assert_held(&space->lock);
    store_release(space->pager->store, page->slot);
    page->slot = NO_SLOT;
}

void space_cancel_order(struct space *space)
{
    mutex_assert_held(&space->lock);
    space->process.mailbox->order.cancelled = true;
}

void space_discard(struct space *space, struct page_table *table, struct range range)
{
    mutex_assert_held(&space->lock);
    PAGE_TABLE_FOREACH (at, table, range) {
        if (at.page->state == PAGE_LEAVING)
            space_cancel_order(space);
        if (at.page->pinned & PIN_HINTED)
            space->pager->budget.hint_pinned--;
        at.page->pinned = 0;
        page_set_forget(&space->pages, at.page);
    }
    page_table_prune(table, range);
}

void space_adopt(struct space *space, struct range range)
{
    mutex_assert_held(&space->lock);
    SCOPED_RANGE_SET present = range_set_on_heap();
    space->may_be_huge |= mappings_scan(space->process.pagemap, range, SCAN_PRESENT, &present);
    /* No scan shows the smaller ones. */
    space->may_be_huge |= present.count > 0 && space->pager->least_huge_bytes < HUGE_PAGE_BYTES;
    for (size_t i = 0; i < present.count; i++) {
        trace_add_range(space, EVENT_PRESENT, present.items[i], 0);
        for (uint64_t at = present.items[i].start; at < present.items[i].end; at += PAGE_BYTES) {
            struct page *page = page_table_ensure(&space->pages.table, at);
            if (page->state == PAGE_UNTOUCHED)
                page_set_make_resident(&space->pages, at, page);
        }
    }
}

void space_discard_unranged(struct space *space)
{
    mutex_assert_held(&space->lock);
    for (struct range rest = ALL_ADDRESSES, gap; range_set_next_gap(&space->ranges, &rest, &gap);)
        space_discard(space, &space->pages.table, gap);
}

struct range space_agent_area(const struct space *space)
{
    return (struct range){space->process.agent_area,
                          space->process.agent_area + sizeof(struct agent_area)};
}

void space_reserve(struct space *space, int64_t pages)
{
    mutex_assert_held(&space->lock);
    space_charge(space, pages - space->reserved);
    space->reserved = pages;
}

bool space_has_room(const struct space *space)
{
    mutex_assert_held(&space->lock);
    const struct budget *budget = &space->pager->budget;
    /* A debugger or profiler that reads a stopped process would wait for ever. */
    if (space->eviction.given_up || (space->eviction.stalled && space->eviction.stopped))
        return true;
    /* An overdraft on account of a slow agent is for the other processes, not for its own. */
    if (space->eviction.stalled)
        return budget_strict_room(budget) > 0;
    return budget_room(budget) > 0 || budget_claim_is_granted(budget, &space->claim);
}

bool space_ask_room(struct space *space)
{
    if (space_has_room(space))
        return true;
    if (space->claim.pages == 0 && !space->eviction.stalled) {
        struct budget *budget = &space->pager->budget;
        int64_t order = space->pager->order_pages;
        /* Long turns for a crowd of processes would claim much of the budget. */
        budget_claim(budget, &space->claim,
                     budget_room(budget) > -order / 2 ? order / TURNS_PER_ORDER : 1);
        space->claimed_at = clock_now();
    }
    return false;
}

void space_expire_claim(struct space *space, uint64_t now)
{
    mutex_assert_held(&space->lock);
    if (space->claim.pages > 0 && now > space->claimed_at + CLAIM_LIFETIME &&
        (space->fault_count == 0 || space->eviction.stalled))
        budget_claim_drop(&space->pager->budget, &space->claim);
}

uint64_t space_charged(const struct space *space)
{
    mutex_assert_held(&space->lock);
    return space->pages.counts[PAGE_RESIDENT] + space->pages.counts[PAGE_KEPT] +
           space->pages.counts[PAGE_LEAVING] + space->pages.counts[PAGE_FETCHING];
}

static void check(bool holds, const char *invariant)
{
    if (!holds)
        stop_job("internal error: it should hold that %s", invariant);
}

void space_validate(const struct space *space)
{
    mutex_assert_held(&space->lock);
    if (space->held)
        return;
    uint64_t counts[PAGE_STATES] = {0};
    PAGE_TABLE_FOREACH (at, &space->pages.table, ALL_ADDRESSES) {
        counts[at.page->state] += at.page->state != PAGE_UNTOUCHED;
        check(range_set_overlaps(&space->ranges, range_of_pages(at.address, 1)),
              "every page lies in a paged range");
        if (at.page->state == PAGE_FAR || at.page->state == PAGE_FETCHING)
            check(at.page->slot != NO_SLOT, "a far page has a slot");
        if (at.page->state == PAGE_INACTIVE)
            check(space->pager->frames.references[at.page->mark] > 0,
                  "an inactive page has a frame");
        if (at.page->state == PAGE_LEAVING)
            check((space->eviction.kind == ORDER_MOVE || space->eviction.staged) &&
                      space->eviction.victims[at.page->mark].address == at.address,
                  "a leaving page is in the agent's order");
    }
    check(memcmp(counts, space->pages.counts, sizeof counts) == 0,
          "the counts match the page table");
    check(space->pages.resident.active.count + space->pages.resident.use_once.count >=
                  counts[PAGE_RESIDENT] &&
              space->pages.inactive.count >= counts[PAGE_INACTIVE],
          "every page that can leave is queued");
}
