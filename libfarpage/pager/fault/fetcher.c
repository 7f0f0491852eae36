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

enum {
    FLIGHT_INDEX_BITS = 12
};

/* A stopped process must not keep the flights that others need. Its threads simply fault again. */
#define LONGEST_WAIT (20 * MILLISECOND)

int fetcher_open(struct fetcher *fetcher, struct error *error)
{
    struct pager *pager = fetcher->pager;
    struct reader_size size = {pager->settings->queue_depth,
                               pager->window_pages > 1 ? WINDOW_FLIGHTS : 0, pager->window_pages};
    int status = reader_open(pager->store, size, &fetcher->reader, error);
    if (status < 0)
        return status;
    size_t count = reader_fetch_count(fetcher->reader);
    fetcher->flights = must_have(calloc(count, sizeof *fetcher->flights));
    fetcher->addresses = must_have(calloc(count * pager->window_pages, sizeof *fetcher->addresses));
    return 0;
}

void fetcher_close(struct fetcher *fetcher)
{
    if (!fetcher->reader)
        return;
    for (uint32_t i = 0; i < reader_fetch_count(fetcher->reader); i++) {
        struct flight *flight = &fetcher->flights[i];
        if (flight->space) {
            reader_release(fetcher->reader, flight->fetch);
            space_release(flight->space);
        }
    }
    free(fetcher->addresses);
    free(fetcher->flights);
    reader_close(fetcher->reader);
}

static uint32_t mark_of(const struct fetcher *fetcher, const struct flight *flight)
{
    return fetcher->index << FLIGHT_INDEX_BITS | flight->fetch->index;
}

struct flight *fetcher_begin(struct fetcher *fetcher, struct space *space, bool window)
{
    /* They share a connection, so while threads wait for single pages, prefetch holds back. */
    if (window && fetcher->singles_out > 0 && fetcher->windows_out > 0)
        return NULL;
    struct fetch *fetch = reader_acquire(fetcher->reader, window);
    if (!fetch)
        return NULL;
    ++*(window ? &fetcher->windows_out : &fetcher->singles_out);
    struct flight *flight = &fetcher->flights[fetch->index];
    uint64_t *addresses = fetcher->addresses + (size_t)fetch->index * fetcher->pager->window_pages;
    *flight = (struct flight){.fetch = fetch, .space = space, .addresses = addresses};
    space_retain(space);
    return flight;
}

void fetcher_add(struct fetcher *fetcher, struct flight *flight, uint64_t address,
                 struct page *page)
{
    flight->addresses[flight->fetch->count] = address;
    flight->fetch->slots[flight->fetch->count++] = page->slot;
    space_move(flight->space, page, PAGE_FETCHING);
    page->mark = mark_of(fetcher, flight);
}

static void end(struct fetcher *fetcher, struct flight *flight)
{
    --*(flight->fetch->capacity > 1 ? &fetcher->windows_out : &fetcher->singles_out);
    reader_release(fetcher->reader, flight->fetch);
    space_release(flight->space);
    flight->space = NULL;
}

void fetcher_launch(struct fetcher *fetcher, struct flight *flight)
{
    if (flight->fetch->count == 0) {
        end(fetcher, flight);
        return;
    }
    counters_add(fetcher->counters, COUNT_PAGES_FETCHED, flight->fetch->count);
    reader_start(fetcher->reader, flight->fetch);
}

/* uffd_install() for pages that are away. */
static enum install_outcome install_copy(struct space *space, uint64_t address,
                                         const uint8_t *bytes, uint32_t count, uint32_t *installed)
{
    *installed = 0;
    enum install_outcome outcome = layout_forget_unmarked(space, range_of_pages(address, count));
    if (outcome == INSTALL_DONE)
        outcome = uffd_install(space->process.uffd, address, bytes, count, installed);
    if (exit_watch && *installed > 0)
        exit_watch->installed(space, range_of_pages(address, *installed), bytes);
    if (outcome == INSTALL_PRESENT)
        stop_job("process %d has a page at %#llx where farpage holds the only copy",
                 space->process.pid, (unsigned long long)range_of_pages(address, *installed).end);
    return outcome;
}

enum install_outcome fetcher_rescue(struct fetcher *fetcher, struct space *space, uint64_t address,
                                    struct page *page)
{
    uint32_t installed;
    enum install_outcome outcome =
        install_copy(space, address, frame_bytes(&space->pager->frames, page->mark), 1, &installed);
    if (outcome == INSTALL_DONE) {
        replacement_note_return(page, space_pace(space), false);
        space_make_resident(space, address, page);
        counters_add(fetcher->counters, COUNT_PAGES_RESCUED, 1);
    }
    return outcome;
}

void fetcher_add_waiter(struct pager *pager, const struct page *page, const struct fault *fault)
{
    struct fetcher *fetcher = handler_fetcher(pager->handlers[page->mark >> FLIGHT_INDEX_BITS]);
    struct flight *flight = &fetcher->flights[page->mark % (1 << FLIGHT_INDEX_BITS)];
    flight->waiters++;
    flight->waiting_since_sum += fault->seen_at;
}

/* NULL if the page has been installed, discarded or remapped since the flight began. */
static struct page *awaited_page(const struct fetcher *fetcher, const struct flight *flight,
                                 uint32_t index)
{
    struct page *page = page_table_find(&flight->space->table, flight->addresses[index]);
    return page && page->state == PAGE_FETCHING && page->mark == mark_of(fetcher, flight) ? page
                                                                                          : NULL;
}

static uint32_t run_length(const struct fetcher *fetcher, const struct flight *flight,
                           uint32_t first)
{
    uint32_t length = 0;
    while (first + length < flight->fetch->count &&
           flight->addresses[first + length] == flight->addresses[first] + length * PAGE_BYTES &&
           awaited_page(fetcher, flight, first + length))
        length++;
    return length;
}

static void note_installed(struct fetcher *fetcher, struct flight *flight, uint32_t index)
{
    struct page *page = awaited_page(fetcher, flight, index);
    space_make_resident(flight->space, flight->addresses[index], page);
    if (flight->for_write || !store_welcomes_copies(fetcher->pager->store))
        space_drop_slot(flight->space, page);
    flight->addresses[index] = 0;
}

/* False if some page could not be installed yet. */
static bool install(struct fetcher *fetcher, struct flight *flight, const uint8_t *pages)
{
    struct space *space = flight->space;
    if (space->frozen || space->held)
        return false;

    uint32_t longest = UINT32_MAX;
    for (uint32_t i = 0; i < flight->fetch->count;) {
        uint32_t length = (uint32_t)min_u64(run_length(fetcher, flight, i), longest);
        if (length == 0) {
            i++;
            continue;
        }
        uint32_t installed;
        enum install_outcome outcome =
            install_copy(space, flight->addresses[i], pages + i * PAGE_BYTES, length, &installed);
        for (; installed > 0; installed--)
            note_installed(fetcher, flight, i++);
        if (outcome == INSTALL_UNMAPPED && length > 1)
            longest = length / 2; /* The run crosses from one mapping into another. */
        else if (outcome != INSTALL_DONE && outcome != INSTALL_DISCARDED)
            return false;
    }
    return true;
}

/* Whoever still waits for a page that was not installed faults again, and meets its new state. */
static void abandon_rest(struct fetcher *fetcher, struct flight *flight)
{
    for (uint32_t i = 0; i < flight->fetch->count; i++) {
        if (flight->addresses[i] == 0)
            continue;
        struct page *page = awaited_page(fetcher, flight, i);
        if (page)
            space_move(flight->space, page, PAGE_FAR);
        uffd_wake(flight->space->process.uffd, range_of_pages(flight->addresses[i], 1));
    }
}

static bool land(struct fetcher *fetcher, struct flight *flight, const uint8_t *pages)
{
    space_lock(flight->space);
    bool done = install(fetcher, flight, pages);
    uint64_t now = clock_now();
    if (flight->arrived_at == 0)
        flight->arrived_at = now;
    if (!done)
        layout_note_waiting(flight->space, flight->arrived_at);
    done |= now - flight->arrived_at > LONGEST_WAIT;
    if (done) {
        abandon_rest(fetcher, flight);
        if (flight->waiters > 0)
            counters_note_faults(fetcher->counters, flight->waiters,
                                 (now * flight->waiters - flight->waiting_since_sum) /
                                     flight->waiters);
        space_provision(flight->space);
    }
    space_unlock(flight->space);
    return done;
}

static bool land_all(struct fetcher *fetcher, struct fetch *fetches)
{
    bool any = false;
    for (struct fetch *fetch = fetches, *next; fetch; fetch = next) {
        next = fetch->next;
        struct flight *flight = &fetcher->flights[fetch->index];
        const uint8_t *pages;
        struct error error;
        int status = reader_decode(fetcher->reader, fetch, &pages, &error);
        if (status == -EAGAIN)
            continue;
        if (status < 0)
            stop_job("%s", error.text);
        if (land(fetcher, flight, pages)) {
            end(fetcher, flight);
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
