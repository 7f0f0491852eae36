#pragma once

#include "pager/page_table.h"

struct queued_page {
    uint64_t number : 64 - MARK_BITS;
    uint64_t mark : MARK_BITS;
};

/*
 * The pages of one state, oldest first. A page that changes is not taken out: its item is skipped
 * once the table no longer shows that state and mark. That spares two links for every page.
 */
struct page_queue {
    const struct page_table *table;
    enum page_state state;
    struct queued_page *items;
    size_t capacity;
    size_t head;
    size_t count;
};

void page_queue_push(struct page_queue *queue, uint64_t address, uint32_t mark);
void page_queue_push_front(struct page_queue *queue, uint64_t address, uint32_t mark);

/* NULL if no page is left. */
struct page *page_queue_peek(struct page_queue *queue, uint64_t *address);
struct page *page_queue_pop(struct page_queue *queue, uint64_t *address);

void page_queue_destroy(struct page_queue *queue);
