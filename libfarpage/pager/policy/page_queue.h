#pragma once

#include "pager/policy/page_table.h"

/*
 * The pages of one state, oldest first. A page that changes is not taken out: its item is skipped
 * once the table no longer shows that state and mark. That spares two links for every page.
 * Zero-initialised, but for `table` and `state`.
 */
struct page_queue {
    const struct page_table *table;
    enum page_state state;
    size_t count; /* Stale items too. */
    struct queue_block *oldest, *newest;
    struct queue_block *spares;
    size_t spare_count;
    struct queue_block *swept; /* How far the sweep for stale items has come. NULL: none is on. */
    size_t sweep_above;
};

/* After this, QUEUE_PROVISION pushes allocate nothing. It also sweeps on for a bounded time. */
enum {
    QUEUE_PROVISION = 768
};
void page_queue_provision(struct page_queue *queue);

void page_queue_push(struct page_queue *queue, uint64_t address, uint32_t mark);
void page_queue_push_front(struct page_queue *queue, uint64_t address, uint32_t mark);

/* NULL if no page is left. */
struct page *page_queue_peek(struct page_queue *queue, uint64_t *address);
struct page *page_queue_pop(struct page_queue *queue, uint64_t *address);

void page_queue_destroy(struct page_queue *queue);
