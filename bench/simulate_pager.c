#include "simulate.h"

#include "pager/prefetch.h"
#include "pager/replacement.h"

struct simulation {
    uint64_t capacity;
    uint64_t installs;
    uint64_t resident_count;
    uint64_t inactive_count;
    struct page_table table;
    struct replacement resident;
    struct page_queue inactive;
    struct prefetcher prefetcher;
    struct simulated counts;
};

static struct pace pace_of(const struct simulation *simulation)
{
    return (struct pace){(simulation->installs / PAGES_PER_TICK) & MARK_MASK, simulation->capacity};
}

static void bring_in(struct simulation *simulation, uint64_t address, struct page *page,
                     bool in_stream)
{
    bool rescued = page->state == PAGE_INACTIVE;
    replacement_note_return(page, pace_of(simulation), in_stream && !rescued);
    simulation->counts.rescued += rescued;
    simulation->counts.fetched += !rescued;
    simulation->inactive_count -= rescued;
    simulation->resident_count++;
    simulation->installs++;
    page->state = PAGE_RESIDENT;
    page->mark = pace_of(simulation).now;
    replacement_enqueue(&simulation->resident, address, page);
}

static void reclaim(struct simulation *simulation)
{
    uint64_t inactive_limit = replacement_inactive_pages(simulation->capacity);
    uint64_t address;
    for (; simulation->resident_count > simulation->capacity - inactive_limit;
         simulation->resident_count--, simulation->inactive_count++) {
        struct page *page = NULL;
        while (!page)
            page = replacement_pick(&simulation->resident, pace_of(simulation), &address);
        page->state = PAGE_INACTIVE;
        page->mark = simulation->installs & MARK_MASK;
        (page->passing ? page_queue_push_front : page_queue_push)(&simulation->inactive, address,
                                                                  page->mark);
    }
    for (; simulation->inactive_count > inactive_limit; simulation->inactive_count--) {
        struct page *page = page_queue_pop(&simulation->inactive, &address);
        page->state = PAGE_FAR;
        page->mark = pace_of(simulation).now;
    }
}

static void follow_stream(struct simulation *simulation, int64_t number, uint32_t window)
{
    uint64_t used = 0;
    struct stream *stream = prefetch_observe(&simulation->prefetcher, number, window, &used);
    for (uint32_t strides; stream && (strides = stream_due(stream, window, &number)) > 0;) {
        uint64_t before = simulation->counts.fetched;
        for (uint32_t i = 0; i < strides; i++, number += stream->stride) {
            uint64_t address = (uint64_t)number * PAGE_BYTES;
            struct page *page = page_table_find(&simulation->table, address);
            if (page && page_state_is_away(page->state))
                bring_in(simulation, address, page, true);
        }
        stream_advance(stream, strides, (uint32_t)(simulation->counts.fetched - before));
    }
}

static void touch(struct simulation *simulation, uint32_t number, uint32_t window)
{
    struct page *page = page_table_find(&simulation->table, number * PAGE_BYTES);
    if (page->state == PAGE_RESIDENT)
        return;
    simulation->counts.demand_fetches += page->state == PAGE_FAR;
    if (window > 1)
        follow_stream(simulation, number, window);
    if (page->state != PAGE_RESIDENT)
        bring_in(simulation, number * PAGE_BYTES, page, false);
    reclaim(simulation);
}

static void set_all(struct page_table *table, uint32_t pages, struct page page)
{
    for (uint32_t number = 0; number < pages; number++)
        *page_table_ensure(table, number * PAGE_BYTES) = page;
}

struct simulated simulate_pager(const struct trace *trace, uint64_t capacity, uint32_t window)
{
    /* The clock starts late, so that every page has been far for long. */
    struct simulation simulation = {.capacity = capacity, .installs = capacity};
    simulation.prefetcher.table = &simulation.table;
    replacement_init(&simulation.resident, &simulation.table);
    simulation.inactive = (struct page_queue){.table = &simulation.table, .state = PAGE_INACTIVE};
    set_all(&simulation.table, trace->pages, (struct page){.state = PAGE_FAR});

    for (size_t i = 0; i < trace->count; i++) {
        if (i == trace->warm_up)
            simulation.counts = (struct simulated){0};
        touch(&simulation, trace->touches[i], window);
    }

    set_all(&simulation.table, trace->pages, (struct page){0});
    page_table_prune(&simulation.table, ALL_ADDRESSES);
    page_queue_destroy(&simulation.inactive);
    replacement_destroy(&simulation.resident);
    return simulation.counts;
}
