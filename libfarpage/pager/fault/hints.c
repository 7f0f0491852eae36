#include "pager/fault/hints.h"

#include "pager/evict/arming.h"
#include "pager/evict/reclaimer.h"
#include "pager/fault/faults.h"
#include "pager/space/layout_events.h"

enum {
    /* More would push out the start of the range before it is used. */
    BUDGET_PER_PREFETCH = 4,
    MOST_RETRIED_PAGES = 16 * ORDER_PAGES,
};

static uint64_t count_unpinned(const struct space *space, struct range range)
{
    uint64_t count = 0;
    for (struct range part; range_set_next(&space->ranges, &range, &part);) {
        count += range_bytes(part) / PAGE_BYTES;
        PAGE_TABLE_FOREACH (at, &space->pages.table, part)
            count -= (at.page->pinned & PIN_HINTED) != 0;
    }
    return count;
}

/* For all of the range, or for none of it. */
static bool pin(struct space *space, struct range range)
{
    struct budget *budget = &space->pager->budget;
    int64_t allowed = (budget->limit - budget->overhead) / 2;
    int64_t more = (int64_t)count_unpinned(space, range);
    int64_t hint_pinned = budget->hint_pinned;
    do {
        if (more > 0 && hint_pinned + more > allowed) {
            space->process.mailbox->request.keep =
                (struct keep_answer){true, (uint64_t)allowed * PAGE_BYTES};
            return false;
        }
    } while (!atomic_compare_exchange_weak(&budget->hint_pinned, &hint_pinned, hint_pinned + more));

    arming_pin(space, range, PIN_HINTED);
    return true;
}

static void unpin(struct space *space, struct range range)
{
    PAGE_TABLE_FOREACH (at, &space->pages.table, range) {
        if (!(at.page->pinned & PIN_HINTED))
            continue;
        at.page->pinned &= PIN_NEEDED;
        at.page->heat = at.page->chances = 0;
        space->pager->budget.hint_pinned--;
        if (at.page->state == PAGE_KEPT && !at.page->pinned)
            page_set_make_resident(&space->pages, at.address, at.page);
    }
    page_table_prune(&space->pages.table, range);
}

static void launch(struct fetcher *fetcher, struct pending_fetch **pending)
{
    if (*pending)
        fetcher_launch(fetcher, *pending);
    *pending = NULL;
}

/* For a page that is away. False if it has to wait for the agent, for room or for a fetch. */
static bool send_for(struct fetcher *fetcher, struct space *space, struct pending_fetch **pending,
                     uint64_t address, struct page *page)
{
    if (page->state == PAGE_LEAVING || !space_ask_room(space))
        return false;
    if (page->state == PAGE_INACTIVE)
        return fetcher_rescue(fetcher, space, address, page) != INSTALL_LATER;

    if (!*pending && !(*pending = fetcher_begin(fetcher, space, space->pager->window_pages > 1)))
        return false;
    replacement_note_return(page, page_set_clock(&space->pages), false);
    fetcher_add(fetcher, *pending, address, page);
    counters_add(fetcher->counters, COUNT_PAGES_PREFETCHED, 1);
    if ((*pending)->fetch->count == (*pending)->fetch->capacity)
        launch(fetcher, pending);
    return true;
}

/* True once all are on their way. */
static bool fetch_rest(struct fetcher *fetcher, struct space *space)
{
    struct hint *hint = &space->hint;
    struct pending_fetch *pending = NULL;
    bool going = true;
    uint64_t address;
    for (struct page *page; going && hint->allowance > 0 &&
                            (page = page_table_next(&space->pages.table, &hint->rest, &address));) {
        if (!page_state_is_away(page->state) || page->state == PAGE_FETCHING)
            continue;
        going = send_for(fetcher, space, &pending, address, page);
        if (going)
            hint->allowance--;
        else
            hint->rest.start = address;
    }
    launch(fetcher, &pending);
    return going;
}

/* A fetch may be given up, so what has not come is asked for again. */
static bool all_have_come(struct space *space)
{
    struct hint *hint = &space->hint;
    uint64_t address;
    for (const struct page *page;
         (page = page_table_next(&space->pages.table, &hint->whole, &address));) {
        if (page_state_is_away(page->state) && (page->pinned || hint->kind != REQUEST_KEEP)) {
            hint->whole.start = address;
            hint->rest = hint->whole;
            return false;
        }
    }
    return true;
}

static void begin_eviction(struct space *space)
{
    if (!range_set_overlaps(&space->ranges, space->hint.whole))
        return;
    space->hint.allowance = MOST_RETRIED_PAGES;
    space->hint.evicting = !space->eviction.given_up;
    reclaimer_wake(space->pager->reclaimer);
}

/* False if there is nothing to wait for. */
static bool begin(struct space *space, enum request_kind kind, struct range range)
{
    struct hint *hint = &space->hint;
    *hint = (struct hint){.kind = kind, .whole = range, .rest = range, .allowance = UINT64_MAX};
    if (kind == REQUEST_PREFETCH)
        hint->allowance = (uint64_t)space->pager->budget.limit / BUDGET_PER_PREFETCH;
    else if (kind == REQUEST_EVICT)
        begin_eviction(space);
    else if (kind == REQUEST_GIVE_UP)
        arming_give_up(space);
    else if (kind == REQUEST_RELEASE)
        unpin(space, range);
    return kind != REQUEST_KEEP || pin(space, range);
}

/* A remap can take pages to where the search has been already. */
static bool has_given_up(struct space *space)
{
    for (enum page_state state = PAGE_UNTOUCHED; state < PAGE_STATES; state++) {
        if (page_state_is_away(state) && space->pages.counts[state] > 0) {
            space->hint.whole = space->hint.rest = ALL_ADDRESSES;
            return false;
        }
    }
    return space->unfenced.count == 0 && space->eviction.kind == ORDER_NONE;
}

static bool advance(struct fetcher *fetcher, struct space *space)
{
    if (space->hint.kind == REQUEST_PREFETCH)
        return fetch_rest(fetcher, space);
    if (space->hint.kind == REQUEST_EVICT || space->hint.kind == REQUEST_RELEASE)
        return !space->hint.evicting;
    if (!fetch_rest(fetcher, space) || !all_have_come(space))
        return false;
    if (space->hint.kind == REQUEST_GIVE_UP)
        return has_given_up(space);
    return space->hint.kind != REQUEST_TOUCH ||
           faults_fill(fetcher, space, whole_pages_of(space->process.mailbox->request.range));
}

bool hints_follow(struct fetcher *fetcher, struct space *space, enum request_kind kind,
                  struct range range)
{
    mutex_assert_held(&space->lock);
    if ((kind == REQUEST_EVICT || kind == REQUEST_KEEP) && arming_is_possible(space)) {
        arming_begin(space, "a hint asks for it");
        return false;
    }
    bool is_new = space->hint.kind != kind;
    /* A page that another mapping has replaced unannounced would be waited for in vain. */
    if (is_new && !layout_forget_foreign(space, range))
        return false;
    if ((!is_new || begin(space, kind, range)) && !advance(fetcher, space))
        return false;
    space->hint.kind = REQUEST_NONE;
    return true;
}
