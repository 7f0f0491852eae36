#include "pager/policy/replacement.h"

enum {
    HOTTEST = 3,
    PROMOTION_AGE_FACTOR = 2,
    MOST_ROTATED_AT_ONCE = 16384, /* The caller holds a lock that faults need. */
    BUDGET_PER_INACTIVE_PAGE = 16,
    MOST_INACTIVE_PAGES = 1 << 16,
    BUDGET_PER_USE_ONCE_PAGE = 16,
    FEWEST_USE_ONCE_PAGES = 1024
};

/* `farpage-bench policy` scores any change to these. */
static const uint8_t chances_by_heat[HOTTEST + 1] = {0, 4, 10, 15};

static uint64_t pages_since(uint32_t then, uint32_t now)
{
    return (uint64_t)((now - then) & MARK_MASK) * PAGES_PER_TICK;
}

uint32_t replacement_inactive_pages(uint64_t capacity)
{
    return (uint32_t)min_u64(capacity / BUDGET_PER_INACTIVE_PAGE, MOST_INACTIVE_PAGES);
}

void replacement_note_return(struct page *page, struct policy_clock policy_clock, bool in_stream)
{
    uint64_t absence = page->state == PAGE_INACTIVE ? 0 : pages_since(page->mark, policy_clock.now);
    /*
     * A loop that would fit if it had the budget to itself is no mere scan. One that is a little
     * too long looks the same, until its pages have earned heat twice and gone far all the same.
     */
    page->use_once = in_stream && (absence >= policy_clock.capacity * 3 / 4 || page->heat > 1);
    /* A loop's own pages lengthen its absence, so it is not held to the same bar. */
    if (in_stream ? page->use_once : absence >= policy_clock.capacity / 4)
        page->heat = 0;
    else if (page->heat < HOTTEST)
        page->heat++;
    page->chances = chances_by_heat[page->heat];
}

static uint64_t use_once_age(struct policy_clock policy_clock)
{
    return max_u64(policy_clock.capacity / BUDGET_PER_USE_ONCE_PAGE, FEWEST_USE_ONCE_PAGES);
}

/* Use-once pages go first, as soon as they are old enough to have been used. */
static const struct page *use_once_victim(struct replacement *replacement,
                                          struct policy_clock policy_clock)
{
    uint64_t address;
    const struct page *page = page_queue_peek(&replacement->use_once, &address);
    return page && (pages_since(page->mark, policy_clock.now) > use_once_age(policy_clock) ||
                    !page_queue_peek(&replacement->active, &address))
               ? page
               : NULL;
}

int64_t replacement_coldness(struct replacement *replacement, struct policy_clock policy_clock)
{
    uint64_t address;
    const struct page *page = use_once_victim(replacement, policy_clock);
    if (page)
        return (int64_t)(pages_since(page->mark, policy_clock.now) * BUDGET_PER_USE_ONCE_PAGE);
    page = page_queue_peek(&replacement->active, &address);
    return page ? (int64_t)pages_since(page->mark, policy_clock.now) : -1;
}

struct page *replacement_pick(struct replacement *replacement, struct policy_clock policy_clock,
                              uint64_t *address)
{
    struct page *page;
    while (use_once_victim(replacement, policy_clock)) {
        page = page_queue_pop(&replacement->use_once, address);
        if (pages_since(page->mark, policy_clock.now) <=
            PROMOTION_AGE_FACTOR * use_once_age(policy_clock))
            return page;
        /* It came when there was room to spare. Keeping it spares the next pass a fetch. */
        page->use_once = false;
        page_queue_push(&replacement->active, *address, page->mark);
    }
    for (int rotated = 0; rotated < MOST_ROTATED_AT_ONCE; rotated++) {
        page = page_queue_pop(&replacement->active, address);
        if (!page || page->chances == 0)
            return page;
        page->chances--;
        page->mark = policy_clock.now;
        page_queue_push(&replacement->active, *address, policy_clock.now);
    }
    return NULL;
}
