#include "pager/fault/faults.h"

#include "base/clock.h"
#include "pager/evict/eviction.h"
#include "pager/fault/mailbox_requests.h"
#include "pager/kernel/mappings.h"
#include "pager/kernel/uffd.h"
#include "pager/policy/budget_split.h"
#include "pager/policy/page_in.h"
#include "pager/space/layout_events.h"
#include "pager/space/trace.h"

/* Never written, so it takes no memory. */
static alignas(PAGE_BYTES) uint8_t zeros[LONGEST_FILL * PAGE_BYTES];

struct space_miss {
    struct miss miss;
    struct fetcher *fetcher;
    struct space *space;
    const struct fault *fault;
    struct pending_fetch *pending;
    enum install_outcome outcome; /* Of installing the fault's own page. */
};

/* Eviction itself may depend on these faults. */
static bool is_exempt(const struct space *space, const struct fault *fault)
{
    return fault->thread == space->process.agent_tid || space->life == SPACE_ORPHANED ||
           fork_grace_awaits(&space->eviction.grace, fault->thread);
}

/* Writers that outrun eviction wait here. */
static bool ask_room(struct space *space, const struct fault *fault)
{
    return is_exempt(space, fault) || space_ask_room(space);
}

/* False: try again later. */
static bool finish(struct fetcher *fetcher, struct space *space, const struct fault *fault,
                   enum install_outcome outcome)
{
    if (outcome == INSTALL_LATER)
        return false;
    if (outcome != INSTALL_DONE)
        uffd_wake(space->process.uffd, range_of_pages(fault->address, 1));
    else if (fetcher)
        counters_note_faults(fetcher->counters, 1, clock_now() - fault->seen_at);
    return true;
}

/*
 * Only pages that really were installed are recorded. One that is still present after its discard
 * was announced stays untouched, and so is never evicted with its old contents.
 */
static enum install_outcome fill(struct fetcher *fetcher, struct space *space, struct range range,
                                 bool write)
{
    uint32_t installed;
    enum install_outcome outcome =
        waker_install(&fetcher->waker, space, range.start, write ? zeros : NULL,
                      (uint32_t)(range_bytes(range) / PAGE_BYTES), &installed);
    range = range_of_pages(range.start, installed);
    range_set_add(&space->ranges, range);
    for (uint64_t address = range.start; address < range.end; address += PAGE_BYTES) {
        struct page *page = page_table_ensure(&space->pages.table, address);
        page_set_forget(&space->pages, page);
        page_set_make_resident(&space->pages, address, page);
    }
    counters_add(fetcher->counters, COUNT_PAGES_ZEROED, installed);
    return outcome;
}

bool faults_fill(struct fetcher *fetcher, struct space *space, struct range range)
{
    mutex_assert_held(&space->lock);
    if (!ask_room(space, &(struct fault){0}))
        return false;
    /* A mapping grows in place without an event. */
    if (space->process.pagemap >= 0 &&
        range_is_empty(range_overlap(range, space_agent_area(space))))
        mappings_scan(space->process.pagemap, range, SCAN_REGISTERED, &space->ranges);
    for (struct range part; range_set_next(&space->ranges, &range, &part);)
        for (uint64_t at = part.start; at < part.end; at += PAGE_BYTES)
            if (!page_state_is_away(page_set_state(&space->pages, at)) &&
                fill(fetcher, space, range_of_pages(at, 1), false) == INSTALL_LATER)
                return false;
    return true;
}

static bool is_mapped(struct miss *miss, uint64_t address)
{
    const struct space_miss *own = (struct space_miss *)miss;
    return range_set_overlaps(&own->space->ranges, range_of_pages(address, 1));
}

static bool fill_run(struct miss *miss, struct range run)
{
    struct space_miss *own = (struct space_miss *)miss;
    own->outcome = fill(own->fetcher, own->space, run, own->fault->write);
    if (page_set_state(miss->set, miss->address) != PAGE_UNTOUCHED) {
        own->outcome = INSTALL_DONE;
        return true;
    }
    if (range_bytes(run) > PAGE_BYTES && own->outcome != INSTALL_LATER)
        own->outcome =
            fill(own->fetcher, own->space, range_of_pages(miss->address, 1), own->fault->write);
    return false;
}

static void rescue(struct miss *miss, uint64_t address, struct page *page)
{
    struct space_miss *own = (struct space_miss *)miss;
    enum install_outcome outcome = fetcher_rescue(own->fetcher, own->space, address, page);
    if (address == miss->address)
        own->outcome = outcome;
}

static bool begin_fetch(struct miss *miss, bool window)
{
    struct space_miss *own = (struct space_miss *)miss;
    if (window && !is_exempt(own->space, own->fault) && !space_has_room(own->space))
        return false;
    own->pending = fetcher_begin(own->fetcher, own->space, window);
    if (own->pending && !window)
        own->pending->for_write = own->fault->write;
    return own->pending != NULL;
}

static void add_to_fetch(struct miss *miss, uint64_t address, struct page *page)
{
    struct space_miss *own = (struct space_miss *)miss;
    fetcher_add(own->fetcher, own->pending, address, page);
}

static void launch_fetch(struct miss *miss, uint32_t prefetched)
{
    struct space_miss *own = (struct space_miss *)miss;
    uint32_t demanded = own->pending->fetch->count - prefetched;
    own->pending->fetch->is_urgent |= demanded > 0;
    if (prefetched > 0)
        counters_add(own->fetcher->counters, COUNT_PAGES_PREFETCHED, prefetched);
    counters_add(own->fetcher->counters, COUNT_DEMAND_FETCHES, demanded);
    fetcher_launch(own->fetcher, own->pending);
}

static const struct page_in_ops page_in_ops = {is_mapped,   fill_run,     rescue,
                                               begin_fetch, add_to_fetch, launch_fetch};

static bool serve_miss(struct fetcher *fetcher, struct space *space, const struct fault *fault,
                       struct page *page)
{
    struct space_miss own = {
        .miss = {&page_in_ops, &space->pages, fault->address, space->pager->window_pages},
        .fetcher = fetcher,
        .space = space,
        .fault = fault,
        .outcome = INSTALL_LATER,
    };
    uint64_t used = 0;
    struct stream *stream = page_in_find_stream(&own.miss, &used);
    if (used > 0)
        counters_add(fetcher->counters, COUNT_PREFETCHES_USED, used);
    struct event touch = trace_describe_fault(space, fault->address, page, stream != NULL);

    bool served = true;
    if (page_in(&own.miss, page, stream))
        fetcher_add_waiter(space, page, fault);
    else
        served = finish(fetcher, space, fault, own.outcome);
    if (stream)
        trace_add_stream(space, stream, touch);
    if (served)
        trace_add(space, touch);
    return served;
}

static bool serve_doorbell(struct fetcher *fetcher, struct space *space, const struct fault *fault)
{
    uint32_t installed;
    return mailbox_requests_answer(fetcher, space) &&
           finish(NULL, space, fault,
                  uffd_install(space->process.uffd, fault->address, NULL, 1, true, &installed));
}

static bool serve(struct fetcher *fetcher, struct space *space, const struct fault *fault)
{
    placer_follow(&fetcher->placer, space, fault);
    if (mailbox_requests_is_doorbell(space, fault->address))
        return serve_doorbell(fetcher, space, fault);

    waker_note_fault(&fetcher->waker, space, fault);
    struct page *page = page_table_find(&space->pages.table, fault->address);
    if (page && page->state == PAGE_LEAVING) {
        eviction_collect(space, COPY_LOCKED); /* It can prune the table. */
        page = page_table_find(&space->pages.table, fault->address);
    }
    enum page_state state = page ? page->state : PAGE_UNTOUCHED;
    if (state == PAGE_LEAVING)
        /* A vfork child can outlive an agent that was killed with the page in its hands. */
        return space->life == SPACE_ORPHANED &&
               (space->process.mailbox->order.kind != ORDER_NONE || space->eviction.staged) &&
               uffd_poison(space->process.uffd, fault->address);

    /* Mostly a second thread's fault on the same page. Otherwise a discard overtook the install. */
    if (state == PAGE_RESIDENT || state == PAGE_KEPT)
        return finish(fetcher, space, fault,
                      fill(fetcher, space, range_of_pages(fault->address, 1), fault->write));
    return (state == PAGE_FETCHING || ask_room(space, fault)) &&
           serve_miss(fetcher, space, fault, page);
}

static void collect_inbox(struct fetcher *fetcher, struct space *space)
{
    struct inbox_state *inbox = &space->inbox;
    inbox_collect(space);
    if (inbox->waits > 0)
        counters_note_faults(fetcher->counters, inbox->waits, inbox->wait_time / inbox->waits);
    inbox->waits = inbox->wait_time = 0;
}

size_t faults_serve(struct fetcher *fetcher, struct space *space)
{
    mutex_assert_held(&space->lock);
    if (space->frozen)
        return 0;
    collect_inbox(fetcher, space);
    if (space->fault_count > 0)
        layout_note_waiting(space, space->faults[0].seen_at);
    if (space_is_unsettled(space) && !layout_settle(space))
        return 0;

    size_t count = space->fault_count;
    space->fault_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!serve(fetcher, space, &space->faults[i]))
            space->faults[space->fault_count++] = space->faults[i];
        else if (page_set_state(&space->pages, space->faults[i].address) != PAGE_FETCHING)
            space_provision(space); /* A fetch has yet to be sent, and does this when it lands. */
    }
    return count - space->fault_count;
}
