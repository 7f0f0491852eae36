#include "pager/replacement.h"

enum {
    HOTTEST = 3
};

void replacement_note_refault(struct page *page, uint32_t now, uint64_t capacity)
{
    bool soon = page->state == PAGE_INACTIVE ||
                (uint64_t)ticks_since(page->mark, now) * PAGES_PER_TICK < capacity / 2;
    if (!soon)
        page->heat = 0;
    else if (page->heat < HOTTEST)
        page->heat++;
    page->credit = page->heat;
}

void replacement_note_cold(struct page *page)
{
    page->heat /= 2;
}

struct page *replacement_pick(struct page_queue *resident, uint32_t now, uint64_t *address)
{
    struct page *page;
    while ((page = page_queue_pop(resident, address)) && page->credit > 0) {
        page->credit--;
        page->mark = now;
        page_queue_push(resident, *address, now);
    }
    return page;
}
