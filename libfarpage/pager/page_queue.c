#include "pager/page_queue.h"

#include "pager/stop.h"

#include <stdlib.h>

enum {
    SMALLEST_CAPACITY = 256
};

static struct queued_page *item_at(const struct page_queue *queue, size_t index)
{
    return &queue->items[(queue->head + index) % queue->capacity];
}

static struct page *page_of(const struct page_queue *queue, struct queued_page item)
{
    struct page *page = page_table_find(queue->table, item.number * PAGE_BYTES);
    return page && page->state == queue->state && page->mark == item.mark ? page : NULL;
}

/* Drops the stale items, and leaves room in proportion to the rest. */
static void make_room(struct page_queue *queue)
{
    if (queue->count < queue->capacity)
        return;
    size_t live = 0;
    for (size_t i = 0; i < queue->count; i++)
        if (page_of(queue, *item_at(queue, i)))
            *item_at(queue, live++) = *item_at(queue, i);

    size_t capacity = live + live / 2 + SMALLEST_CAPACITY;
    struct queued_page *items = must_have(malloc(capacity * sizeof *items));
    for (size_t i = 0; i < live; i++)
        items[i] = *item_at(queue, i);
    free(queue->items);
    queue->items = items;
    queue->capacity = capacity;
    queue->head = 0;
    queue->count = live;
}

void page_queue_push(struct page_queue *queue, uint64_t address, uint32_t mark)
{
    make_room(queue);
    *item_at(queue, queue->count++) = (struct queued_page){address / PAGE_BYTES, mark};
}

void page_queue_push_front(struct page_queue *queue, uint64_t address, uint32_t mark)
{
    make_room(queue);
    queue->head = (queue->head + queue->capacity - 1) % queue->capacity;
    queue->count++;
    *item_at(queue, 0) = (struct queued_page){address / PAGE_BYTES, mark};
}

static void advance(struct page_queue *queue)
{
    queue->head = (queue->head + 1) % queue->capacity;
    queue->count--;
}

struct page *page_queue_peek(struct page_queue *queue, uint64_t *address)
{
    for (; queue->count > 0; advance(queue)) {
        struct page *page = page_of(queue, *item_at(queue, 0));
        if (page) {
            *address = item_at(queue, 0)->number * PAGE_BYTES;
            return page;
        }
    }
    return NULL;
}

struct page *page_queue_pop(struct page_queue *queue, uint64_t *address)
{
    struct page *page = page_queue_peek(queue, address);
    if (page)
        advance(queue);
    return page;
}

void page_queue_destroy(struct page_queue *queue)
{
    free(queue->items);
}
