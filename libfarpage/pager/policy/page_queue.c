#include "pager/policy/page_queue.h"

#include "base/stop.h"
#include "pager/policy/budget_split.h"

#include <stdlib.h>

enum {
    BLOCK_ITEMS = 128,
    SPARE_BLOCKS = QUEUE_PROVISION / BLOCK_ITEMS + 1,
    /* What one round of eviction empties is kept for the misses that follow. */
    MOST_SPARE_BLOCKS = (LARGEST_FREE_RESERVE + ORDER_PAGES) / BLOCK_ITEMS + SPARE_BLOCKS,
    BLOCKS_SWEPT_PER_NEW_ONE = 8,
};

struct queued_page {
    uint64_t number : 64 - MARK_BITS;
    uint64_t mark : MARK_BITS;
};

/* In a queue, it is never empty. */
struct queue_block {
    struct queue_block *next;
    uint32_t first, end;
    struct queued_page items[BLOCK_ITEMS];
};

static struct page *page_of(const struct page_queue *queue, struct queued_page item)
{
    struct page *page = page_table_find(queue->table, item.number * PAGE_BYTES);
    return page && page->state == queue->state && page->mark == item.mark ? page : NULL;
}

static void add_spare(struct page_queue *queue, struct queue_block *block)
{
    block->next = queue->spares;
    queue->spares = block;
    queue->spare_count++;
}

/* Takes out the block that follows `previous`, or the oldest. */
static void drop_block(struct page_queue *queue, struct queue_block *previous, size_t most_spares)
{
    struct queue_block **link = previous ? &previous->next : &queue->oldest;
    struct queue_block *block = *link;
    *link = block->next;
    if (queue->newest == block)
        queue->newest = previous;
    if (queue->swept == block)
        queue->swept = NULL;
    if (queue->spare_count < most_spares)
        add_spare(queue, block);
    else
        free(block);
}

/* Moves the next block's live items into the swept one, as far as they fit. */
static void sweep_block(struct page_queue *queue)
{
    struct queue_block *swept = queue->swept;
    struct queue_block *block = swept ? swept->next : queue->oldest;
    if (!block) {
        queue->swept = NULL;
        queue->sweep_above = queue->count + queue->count / 2 + BLOCK_ITEMS;
        return;
    }
    uint32_t kept = 0;
    for (uint32_t i = block->first; i < block->end; i++) {
        if (!page_of(queue, block->items[i]))
            queue->count--;
        else if (swept && swept->end < BLOCK_ITEMS)
            swept->items[swept->end++] = block->items[i];
        else
            block->items[kept++] = block->items[i];
    }
    block->first = 0;
    block->end = kept;
    if (kept > 0)
        queue->swept = block;
    else
        drop_block(queue, swept, SPARE_BLOCKS); /* More would put off the next sweep. */
}

void page_queue_provision(struct page_queue *queue)
{
    while (queue->spare_count < SPARE_BLOCKS) {
        add_spare(queue, must_have(malloc(sizeof(struct queue_block))));
        for (int i = 0;
             i < BLOCKS_SWEPT_PER_NEW_ONE && (queue->swept || queue->count > queue->sweep_above);
             i++)
            sweep_block(queue);
    }
}

/* An empty block whose items will start, or end, at `position`. */
static struct queue_block *new_block(struct page_queue *queue, uint32_t position)
{
    if (queue->spare_count == 0)
        page_queue_provision(queue);
    struct queue_block *block = queue->spares;
    queue->spares = block->next;
    queue->spare_count--;
    block->next = NULL;
    block->first = block->end = position;
    return block;
}

void page_queue_push(struct page_queue *queue, uint64_t address, uint32_t mark)
{
    if (!queue->newest || queue->newest->end == BLOCK_ITEMS) {
        struct queue_block *block = new_block(queue, 0);
        *(queue->newest ? &queue->newest->next : &queue->oldest) = block;
        queue->newest = block;
    }
    queue->newest->items[queue->newest->end++] = (struct queued_page){address / PAGE_BYTES, mark};
    queue->count++;
}

void page_queue_push_front(struct page_queue *queue, uint64_t address, uint32_t mark)
{
    if (!queue->oldest || queue->oldest->first == 0) {
        struct queue_block *block = new_block(queue, BLOCK_ITEMS);
        block->next = queue->oldest;
        queue->oldest = block;
        if (!queue->newest)
            queue->newest = block;
    }
    queue->oldest->items[--queue->oldest->first] = (struct queued_page){address / PAGE_BYTES, mark};
    queue->count++;
}

static void advance(struct page_queue *queue)
{
    queue->count--;
    if (++queue->oldest->first == queue->oldest->end)
        drop_block(queue, NULL, MOST_SPARE_BLOCKS);
}

struct page *page_queue_peek(struct page_queue *queue, uint64_t *address)
{
    for (; queue->oldest; advance(queue)) {
        struct queued_page item = queue->oldest->items[queue->oldest->first];
        struct page *page = page_of(queue, item);
        if (page) {
            *address = item.number * PAGE_BYTES;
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

static void free_blocks(struct queue_block *block)
{
    for (struct queue_block *next; block; block = next) {
        next = block->next;
        free(block);
    }
}

void page_queue_destroy(struct page_queue *queue)
{
    free_blocks(queue->oldest);
    free_blocks(queue->spares);
}
