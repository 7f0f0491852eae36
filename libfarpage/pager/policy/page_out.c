#include "pager/policy/page_out.h"

#include <stdlib.h>

void page_out_consider_eviction(struct page_out_choice *choice, struct page_set *set,
                                bool is_urgent)
{
    int64_t coldness =
        is_urgent ? INT64_MAX : replacement_coldness(&set->resident, page_set_clock(set));
    if (coldness >= choice->coldness) {
        choice->to_evict = set->owner.context;
        choice->coldness = coldness;
    }
}

void page_out_consider_writeback(struct page_out_choice *choice, struct page_set *set)
{
    uint64_t address;
    if (set->counts[PAGE_INACTIVE] > choice->inactive &&
        page_queue_peek(&set->inactive, &address)) {
        choice->to_write_back = set->owner.context;
        choice->inactive = set->counts[PAGE_INACTIVE];
    }
}

struct victim page_out_isolate(struct page_set *set, uint64_t address, struct page *page)
{
    page_set_move(set, page, PAGE_LEAVING);
    return (struct victim){.address = address, .mark = page->mark};
}

uint32_t page_out_pick(struct page_set *set, struct victim *victims, uint32_t most)
{
    struct policy_clock policy_clock = page_set_clock(set);
    uint32_t count = 0;
    uint64_t address;
    struct page *page;
    while (count < most && (page = replacement_pick(&set->resident, policy_clock, &address)))
        victims[count++] = page_out_isolate(set, address, page);
    return count;
}

static int by_address(const void *a, const void *b)
{
    uint64_t left = ((const struct victim *)a)->address;
    uint64_t right = ((const struct victim *)b)->address;
    return (left > right) - (left < right);
}

void page_out_sort(struct victim *victims, uint32_t count)
{
    qsort(victims, count, sizeof *victims, by_address);
}

void page_out_restore(struct page_set *set, struct victim victim, struct page *page)
{
    page_set_move(set, page, PAGE_RESIDENT);
    page->mark = victim.mark;
    page_queue_push_front(replacement_queue(&set->resident, page), victim.address, page->mark);
}

void page_out_deactivate(struct page_set *set, const struct evicted *evicted, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        page_set_move(set, evicted[i].page, PAGE_INACTIVE);
        evicted[i].page->mark = evicted[i].frame;
        if (!evicted[i].page->use_once)
            page_queue_push(&set->inactive, evicted[i].address, evicted[i].frame);
    }
    /* A scan's pages are written first, while they are in the cache, and flush no others. */
    while (count-- > 0)
        if (evicted[count].page->use_once)
            page_queue_push_front(&set->inactive, evicted[count].address, evicted[count].frame);
}
