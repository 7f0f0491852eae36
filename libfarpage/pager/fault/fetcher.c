#include "pager/fault/fetcher.h"

#include "base/clock.h"
#include "base/stop.h"
#include "pager/fault/handler.h"
#include "pager/kernel/uffd.h"
#include "pager/policy/budget_split.h"
#include "pager/space/exit_watch.h"
#include "pager/space/layout_events.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    FETCH_INDEX_BITS = 12
};

/* A stopped process must not keep the fetches that others need. Its threads simply fault again. */
#define LONGEST_WAIT (20 * MILLISECOND)

int fetcher_open(struct fetcher *fetcher, struct error *error)
{
    struct pager *pager = fetcher->pager;
    struct reader_size size = {pager->settings->queue_depth,
                               pager->window_pages > 1 ? WINDOWS_IN_FLIGHT : 0,
                               pager->window_pages};
    int status = reader_open(pager->store, size, &fetcher->reader, error);
    if (status < 0)
        return status;
    size_t count = reader_fetch_count(fetcher->reader);
    fetcher->pending_fetches = must_have(calloc(count, sizeof *fetcher->pending_fetches));
    fetcher->addresses = must_have(calloc(count * pager->window_pages, sizeof *fetcher->addresses));
    return 0;
}

void fetcher_close(struct fetcher *fetcher)
{
    if (!fetcher->reader)
        return;
    for (uint32_t i = 0; i < reader_fetch_count(fetcher->reader); i++) {
        struct pending_fetch *pending = &fetcher->pending_fetches[i];
        if (pending->space) {
            reader_release(fetcher->reader, pending->fetch);
            space_release(pending->space);
        }
    }
    free(fetcher->addresses);
    free(fetcher->pending_fetches);
    reader_close(fetcher->reader);
}

static uint32_t mark_of(const struct fetcher *fetcher, const struct pending_fetch *pending)
{
    return fetcher->index << FETCH_INDEX_BITS | pending->fetch->index;
}

struct pending_fetch *fetcher_begin(struct fetcher *fetcher, struct space *space, bool window)
{
    mutex_assert_held(&space->lock);
    /* They share a connection, so while threads wait for single pages, prefetch holds back. */
    if (window && fetcher->singles_out > 0 && fetcher->windows_out > 0)
        return NULL;
    struct fetch *fetch = reader_acquire(fetcher->reader, window);
    if (!fetch)
        return NULL;
    ++*(window ? &fetcher->windows_out : &fetcher->singles_out);
    struct pending_fetch *pending = &fetcher->pending_fetches[fetch->index];
    uint64_t *addresses = fetcher->addresses + (size_t)fetch->index * fetcher->pager->window_pages;
    *pending = (struct pending_fetch){.fetch = fetch,
                                      .space = space,
                                      .addresses = addresses,
                                      .placement = fetcher->placer.current};
    space_retain(space);
    return pending;
}

void fetcher_add(struct fetcher *fetcher, struct pending_fetch *pending, uint64_t address,
                 struct page *page)
{
    mutex_assert_held(&pending->space->lock);
    pending->addresses[pending->fetch->count] = address;
    pending->fetch->slots[pending->fetch->count++] = page->slot;
    page_set_move(&pending->space->pages, page, PAGE_FETCHING);
    page->mark = mark_of(fetcher, pending);
}

static void end(struct fetcher *fetcher, struct pending_fetch *pending)
{
    --*(pending->fetch->capacity > 1 ? &fetcher->windows_out : &fetcher->singles_out);
    reader_release(fetcher->reader, pending->fetch);
    space_release(pending->space);
    pending->space = NULL;
}

void fetcher_launch(struct fetcher *fetcher, struct pending_fetch *pending)
{
    mutex_assert_held(&pending->space->lock);
    if (pending->fetch->count == 0) {
        end(fetcher, pending);
        return;
    }
    counters_add(fetcher->counters, COUNT_PAGES_FETCHED, pending->fetch->count);
    reader_start(fetcher->reader, pending->fetch);
}

/* uffd_install() for pages that are away. */
static enum install_outcome install_copy(struct fetcher *fetcher, struct space *space,
                                         uint64_t address, const uint8_t *bytes, uint32_t count,
                                         uint32_t *installed)
{
    *installed = 0;
    enum install_outcome outcome = layout_forget_unmarked(space, range_of_pages(address, count));
    if (outcome == INSTALL_DONE)
        outcome = waker_install(&fetcher->waker, space, address, bytes, count, installed);
    if (exit_watch && *installed > 0)
        exit_watch->installed(space, range_of_pages(address, *installed), bytes);
    if (outcome != INSTALL_PRESENT)
        return outcome;
    /* An inline guard may have come since the markers were read. */
    uint64_t taken = range_of_pages(address, *installed).end;
    outcome = layout_forget_unmarked(space, range_of_pages(taken, 1));
    /* Without a page map, a guard passes for a marker until it is removed. */
    if (outcome == INSTALL_DONE && space->process.pagemap < 0)
        return INSTALL_LATER;
    if (outcome == INSTALL_DONE)
        stop_job("process %d has a page at %#llx where farpage holds the only copy",
                 space->process.pid, (unsigned long long)taken);
    return outcome;
}

enum install_outcome fetcher_rescue(struct fetcher *fetcher, struct space *space, uint64_t address,
                                    struct page *page)
{
    mutex_assert_held(&space->lock);
    uint32_t installed;
    enum install_outcome outcome = install_copy(
        fetcher, space, address, frame_bytes(&space->pager->frames, page->mark), 1, &installed);
    if (outcome == INSTALL_DONE) {
        page_set_make_resident(&space->pages, address, page);
        counters_add(fetcher->counters, COUNT_PAGES_RESCUED, 1);
    }
    return outcome;
}

void fetcher_add_waiter(struct space *space, const struct page *page, const struct fault *fault)
{
    if (inbox_has_page(page)) {
        inbox_add_waiters(space, page, 1, fault->seen_at);
        return;
    }
    struct fetcher *fetcher =
        handler_fetcher(space->pager->handlers[page->mark >> FETCH_INDEX_BITS]);
    struct pending_fetch *pending = &fetcher->pending_fetches[page->mark % (1 << FETCH_INDEX_BITS)];
    pending->waiters++;
    pending->waiting_since_sum += fault->seen_at;
}

/* NULL if the page has been installed, discarded or remapped since the fetch began. */
static struct page *awaited_page(const struct fetcher *fetcher, const struct pending_fetch *pending,
                                 uint32_t index)
{
    struct page *page = page_table_find(&pending->space->pages.table, pending->addresses[index]);
    return page && page->state == PAGE_FETCHING && page->mark == mark_of(fetcher, pending) ? page
                                                                                           : NULL;
}

static uint32_t run_length(const struct fetcher *fetcher, const struct pending_fetch *pending,
                           uint32_t first)
{
    uint32_t length = 0;
    while (first + length < pending->fetch->count &&
           pending->addresses[first + length] == pending->addresses[first] + length * PAGE_BYTES &&
           awaited_page(fetcher, pending, first + length))
        length++;
    return length;
}

static void note_installed(struct fetcher *fetcher, struct pending_fetch *pending, uint32_t index)
{
    struct page *page = awaited_page(fetcher, pending, index);
    page_set_make_resident(&pending->space->pages, pending->addresses[index], page);
    if (pending->for_write || !store_welcomes_copies(fetcher->pager->store))
        space_drop_slot(pending->space, page);
    pending->addresses[index] = 0;
}

/* Returns how many pages of a run the agent has taken over, and with them the fetch's waiters. */
static uint32_t post(struct pending_fetch *pending, uint32_t first, uint32_t length,
                     const uint8_t *bytes)
{
    struct space *space = pending->space;
    uint64_t address = pending->addresses[first];
    uint32_t posted = inbox_post(space, range_of_pages(address, length), bytes, pending->placement);
    if (posted == 0)
        return 0;
    inbox_add_waiters(space, page_table_find(&space->pages.table, address), pending->waiters,
                      pending->waiting_since_sum);
    pending->waiters = pending->waiting_since_sum = 0;
    memset(pending->addresses + first, 0, posted * sizeof *pending->addresses);
    return posted;
}

/* False if some page could not be installed yet. */
static bool install(struct fetcher *fetcher, struct pending_fetch *pending, const uint8_t *pages)
{
    struct space *space = pending->space;
    if (space->frozen || space->held)
        return false;

    placement_adopt(&fetcher->placer.current, pending->placement);
    uint32_t longest = UINT32_MAX;
    for (uint32_t i = 0; i < pending->fetch->count;) {
        uint32_t length = (uint32_t)min_u64(run_length(fetcher, pending, i), longest);
        if (length == 0) {
            i++;
            continue;
        }
        uint32_t posted = post(pending, i, length, pages + i * PAGE_BYTES);
        fetcher->has_posted = posted > 0;
        if (posted > 0) {
            i += posted;
            continue;
        }
        uint32_t installed;
        enum install_outcome outcome = install_copy(fetcher, space, pending->addresses[i],
                                                    pages + i * PAGE_BYTES, length, &installed);
        for (; installed > 0; installed--)
            note_installed(fetcher, pending, i++);
        if (outcome == INSTALL_UNMAPPED && length > 1)
            longest = length / 2; /* The run crosses from one mapping into another. */
        else if (outcome != INSTALL_DONE && outcome != INSTALL_DISCARDED)
            return false;
    }
    return true;
}

/* Whoever still waits for a page that was not installed faults again, and meets its new state. */
static void abandon_rest(struct fetcher *fetcher, struct pending_fetch *pending)
{
    for (uint32_t i = 0; i < pending->fetch->count; i++) {
        if (pending->addresses[i] == 0)
            continue;
        struct page *page = awaited_page(fetcher, pending, i);
        if (page)
            page_set_move(&pending->space->pages, page, PAGE_FAR);
        uffd_wake(pending->space->process.uffd, range_of_pages(pending->addresses[i], 1));
    }
}

static bool land(struct fetcher *fetcher, struct pending_fetch *pending, const uint8_t *pages)
{
    space_lock(pending->space);
    bool done = install(fetcher, pending, pages);
    uint64_t now = clock_now();
    if (pending->arrived_at == 0)
        pending->arrived_at = now;
    if (!done)
        layout_note_waiting(pending->space, pending->arrived_at);
    done |= now - pending->arrived_at > LONGEST_WAIT;
    if (done) {
        abandon_rest(fetcher, pending);
        if (pending->waiters > 0)
            counters_note_faults(fetcher->counters, pending->waiters,
                                 (now * pending->waiters - pending->waiting_since_sum) /
                                     pending->waiters);
        space_provision(pending->space);
    }
    space_unlock(pending->space);
    return done;
}

static bool land_all(struct fetcher *fetcher, struct fetch *fetches)
{
    bool any = false;
    for (struct fetch *fetch = fetches, *next; fetch; fetch = next) {
        next = fetch->next;
        struct pending_fetch *pending = &fetcher->pending_fetches[fetch->index];
        const uint8_t *pages;
        struct error error;
        int status = reader_decode(fetcher->reader, fetch, &pages, &error);
        if (status == -EAGAIN)
            continue;
        if (status < 0)
            stop_job("%s", error.text);
        if (land(fetcher, pending, pages)) {
            end(fetcher, pending);
            any = true;
        } else {
            fetch->next = fetcher->waiting;
            fetcher->waiting = fetch;
        }
    }
    return any;
}

bool fetcher_advance(struct fetcher *fetcher)
{
    struct fetch *arrived;
    struct error error;
    if (reader_reap(fetcher->reader, &arrived, &error) < 0)
        stop_job("%s", error.text);
    struct fetch *waiting = fetcher->waiting;
    fetcher->waiting = NULL;
    bool any = land_all(fetcher, waiting);
    return land_all(fetcher, arrived) || any;
}
