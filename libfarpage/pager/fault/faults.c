#include "pager/fault/faults.h"

#include "base/clock.h"
#include "pager/evict/eviction.h"
#include "pager/fault/mailbox_requests.h"
#include "pager/kernel/mappings.h"
#include "pager/kernel/uffd.h"
#include "pager/policy/budget_split.h"
#include "pager/space/layout_events.h"
#include "pager/space/trace.h"

_Static_assert((int)LONGEST_FILL <= (int)TABLE_PROVISION, "a fill allocates nothing");

/* Never written, so it takes no memory. */
static alignas(PAGE_BYTES) uint8_t zeros[LONGEST_FILL * PAGE_BYTES];

static enum page_state state_at(const struct space *space, uint64_t address)
{
    const struct page *page = page_table_find(&space->table, address);
    return page ? page->state : PAGE_UNTOUCHED;
}

/* Writers that outrun eviction wait here. */
static bool has_room(const struct space *space, const struct fault *fault)
{
    const struct budget *budget = &space->pager->budget;
    if (fault->thread == space->process.agent_tid || space->life == SPACE_ORPHANED ||
        space->eviction.given_up || fork_grace_awaits(&space->eviction.grace, fault->thread))
        return true;
    /* An overdraft on account of a slow agent is for the other processes, not for its own. */
    return (space->eviction.stalled ? budget_strict_room(budget) : budget_room(budget)) > 0;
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
        uffd_install(space->process.uffd, range.start, write ? zeros : NULL,
                     (uint32_t)(range_bytes(range) / PAGE_BYTES), &installed);
    range = range_of_pages(range.start, installed);
    range_set_add(&space->ranges, range);
    for (uint64_t address = range.start; address < range.end; address += PAGE_BYTES) {
        struct page *page = page_table_ensure(&space->table, address);
        space_forget(space, page);
        space_make_resident(space, address, page);
    }
    counters_add(fetcher->counters, COUNT_PAGES_ZEROED, installed);
    return outcome;
}

bool faults_fill(struct fetcher *fetcher, struct space *space, struct range range)
{
    if (!has_room(space, &(struct fault){0}))
        return false;
    /* A mapping grows in place without an event. */
    if (space->process.pagemap >= 0 &&
        range_is_empty(range_overlap(range, space_agent_area(space))))
        mappings_scan(space->process.pagemap, range, SCAN_REGISTERED, &space->ranges);
    for (struct range part; range_set_next(&space->ranges, &range, &part);)
        for (uint64_t at = part.start; at < part.end; at += PAGE_BYTES)
            if (!page_state_is_away(state_at(space, at)) &&
                fill(fetcher, space, range_of_pages(at, 1), false) == INSTALL_LATER)
                return false;
    return true;
}

/* The untouched pages from a fault onwards, in the direction of its stream. */
static struct range untouched_run(const struct space *space, uint64_t address,
                                  const struct stream *stream)
{
    struct range run = range_of_pages(address, 1);
    if (!stream || (stream->stride != 1 && stream->stride != -1))
        return run;
    for (uint32_t count = 1; count < stream_step(stream, LONGEST_FILL); count++) {
        uint64_t next = stream->stride > 0 ? run.end : run.start - PAGE_BYTES;
        if (state_at(space, next) != PAGE_UNTOUCHED ||
            !range_set_overlaps(&space->ranges, range_of_pages(next, 1)))
            break;
        run = (struct range){min_u64(run.start, next), max_u64(run.end, next + PAGE_BYTES)};
    }
    return run;
}

static bool serve_untouched(struct fetcher *fetcher, struct space *space, const struct fault *fault,
                            struct stream *stream)
{
    struct range run = untouched_run(space, fault->address, stream);
    uint32_t count = (uint32_t)(range_bytes(run) / PAGE_BYTES);
    enum install_outcome outcome = fill(fetcher, space, run, fault->write);
    if (state_at(space, fault->address) != PAGE_UNTOUCHED) {
        outcome = INSTALL_DONE;
        if (stream && stream->lead < count)
            stream_advance(stream, count - stream->lead, 0);
    } else if (count > 1 && outcome != INSTALL_LATER) {
        outcome = fill(fetcher, space, range_of_pages(fault->address, 1), fault->write);
    }
    return finish(fetcher, space, fault, outcome);
}

/* Fetches one window of a stream, in rising order of address, which is how pages are stored. */
static bool fetch_window(struct fetcher *fetcher, struct space *space, const struct fault *fault,
                         struct stream *stream)
{
    int64_t first;
    uint32_t strides = stream_due(stream, space->pager->window_pages, &first);
    struct pending_fetch *pending = strides > 0 ? fetcher_begin(fetcher, space, true) : NULL;
    if (!pending)
        return false;

    uint32_t ahead = 0;
    for (uint32_t i = 0; i < strides; i++) {
        int64_t number = first + stream->stride * (stream->stride > 0 ? i : strides - 1 - i);
        uint64_t address = (uint64_t)number * PAGE_BYTES;
        struct page *page = page_table_find(&space->table, address);
        if (page && page->state == PAGE_FAR) {
            replacement_note_return(page, space_policy_clock(space), true);
            fetcher_add(fetcher, pending, address, page);
            ahead += address != fault->address;
            pending->fetch->is_urgent |= address == fault->address;
        } else if (page && page->state == PAGE_INACTIVE && address != fault->address) {
            fetcher_rescue(fetcher, space, address, page);
        }
    }
    counters_add(fetcher->counters, COUNT_PAGES_PREFETCHED, ahead);
    counters_add(fetcher->counters, COUNT_DEMAND_FETCHES, pending->fetch->count - ahead);
    stream_advance(stream, strides, ahead);
    fetcher_launch(fetcher, pending);
    return true;
}

static bool fetch_one(struct fetcher *fetcher, struct space *space, const struct fault *fault,
                      struct page *page)
{
    struct pending_fetch *pending = fetcher_begin(fetcher, space, false);
    if (!pending)
        return false;
    replacement_note_return(page, space_policy_clock(space), false);
    pending->for_write = fault->write;
    fetcher_add(fetcher, pending, fault->address, page);
    fetcher_launch(fetcher, pending);
    counters_add(fetcher->counters, COUNT_DEMAND_FETCHES, 1);
    return true;
}

static struct stream *find_stream(struct fetcher *fetcher, struct space *space, uint64_t address)
{
    if (space->pager->window_pages <= 1)
        return NULL;
    uint64_t used = 0;
    struct stream *stream = prefetch_observe(&space->prefetcher, (int64_t)(address / PAGE_BYTES),
                                             space->pager->window_pages, &used);
    counters_add(fetcher->counters, COUNT_PREFETCHES_USED, used);
    return stream;
}

static bool serve_absent(struct fetcher *fetcher, struct space *space, const struct fault *fault,
                         struct page *page, struct stream *stream)
{
    if (!page || page->state == PAGE_UNTOUCHED)
        return serve_untouched(fetcher, space, fault, stream);

    while (stream && has_room(space, fault) && fetch_window(fetcher, space, fault, stream))
        ;
    if (page->state == PAGE_INACTIVE)
        return finish(fetcher, space, fault, fetcher_rescue(fetcher, space, fault->address, page));
    if (page->state == PAGE_FAR && !fetch_one(fetcher, space, fault, page))
        return false;
    fetcher_add_waiter(space->pager, page, fault);
    return true;
}

static bool serve_doorbell(struct fetcher *fetcher, struct space *space, const struct fault *fault)
{
    uint32_t installed;
    return mailbox_requests_answer(fetcher, space) &&
           finish(NULL, space, fault,
                  uffd_install(space->process.uffd, fault->address, NULL, 1, &installed));
}

static bool serve(struct fetcher *fetcher, struct space *space, const struct fault *fault)
{
    if (mailbox_requests_is_doorbell(space, fault->address))
        return serve_doorbell(fetcher, space, fault);

    if (state_at(space, fault->address) == PAGE_LEAVING)
        eviction_collect(space, COPY_LOCKED);
    struct page *page = page_table_find(&space->table, fault->address);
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
    if (state != PAGE_FETCHING && !has_room(space, fault))
        return false;

    struct stream *stream = find_stream(fetcher, space, fault->address);
    struct event touch = trace_describe_fault(space, fault->address, page, stream != NULL);
    bool served = serve_absent(fetcher, space, fault, page, stream);
    if (stream)
        trace_add_stream(space, stream, touch);
    if (served)
        trace_add(space, touch);
    return served;
}

size_t faults_serve(struct fetcher *fetcher, struct space *space)
{
    if (space->frozen)
        return 0;
    if (space->fault_count > 0)
        layout_note_waiting(space, space->faults[0].seen_at);
    if ((space->held || space->just_unmapped.count > 0 || space->suspect.count > 0) &&
        !layout_settle(space))
        return 0;

    size_t count = space->fault_count;
    space->fault_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!serve(fetcher, space, &space->faults[i]))
            space->faults[space->fault_count++] = space->faults[i];
        else if (state_at(space, space->faults[i].address) != PAGE_FETCHING)
            space_provision(space); /* A fetch has yet to be sent, and does this when it lands. */
    }
    return count - space->fault_count;
}
