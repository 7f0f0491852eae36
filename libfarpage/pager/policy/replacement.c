#include "pager/policy/replacement.h"

enum {
    HOTTEST = 3,
    OVERSTAY = 2,
    MOST_SPARED_AT_ONCE = 16384, /* The caller holds a lock that faults need. */
    BUDGET_PER_INACTIVE_PAGE = 16,
    MOST_INACTIVE_PAGES = 1 << 16,
    BUDGET_PER_PASSING_PAGE = 16,
    FEWEST_PASSING_PAGES = 1024
};

/* `farpage-bench policy` scores any change to these. */
static const uint8_t laps_by_heat[HOTTEST + 1] = {0, 4, 10, 15};

static uint64_t pages_since(uint32_t then, uint32_t now)
{
    return (uint64_t)((now - then) & MARK_MASK) * PAGES_PER_TICK;
}

uint32_t replacement_inactive_pages(uint64_t capacity)
{
    return (uint32_t)min_u64(capacity / BUDGET_PER_INACTIVE_PAGE, MOST_INACTIVE_PAGES);
}

void replacement_init(struct replacement *replacement, const struct page_table *table)
{
    replacement->staying = (struct page_queue){.table = table, .state = PAGE_RESIDENT};
    replacement->passing = replacement->staying;
}

void replacement_destroy(struct replacement *replacement)
{
    page_queue_destroy(&replacement->staying);
    page_queue_destroy(&replacement->passing);
}

void replacement_note_return(struct page *page, struct policy_clock policy_clock, bool in_stream)
{
    uint64_t absence = page->state == PAGE_INACTIVE ? 0 : pages_since(page->mark, policy_clock.now);
    /*
     * A loop that would fit if it had the budget to itself is no mere scan. One that is a little
     * too long looks the same, until its pages have earned heat twice and gone far all the same.
     */
    page->passing = in_stream && (absence >= policy_clock.capacity * 3 / 4 || page->heat > 1);
    /* A loop's own pages lengthen its absence, so it is not held to the same bar. */
    if (in_stream ? page->passing : absence >= policy_clock.capacity / 4)
        page->heat = 0;
    else if (page->heat < HOTTEST)
        page->heat++;
    page->credit = laps_by_heat[page->heat];
}

static struct page_queue *queue_of(struct replacement *replacement, const struct page *page)
{
    return page->passing ? &replacement->passing : &replacement->staying;
}

void replacement_enqueue(struct replacement *replacement, uint64_t address, const struct page *page)
{
    page_queue_push(queue_of(replacement, page), address, page->mark);
}

void replacement_restore(struct replacement *replacement, uint64_t address, const struct page *page)
{
    page_queue_push_front(queue_of(replacement, page), address, page->mark);
}

static uint64_t short_stay(struct policy_clock policy_clock)
{
    return max_u64(policy_clock.capacity / BUDGET_PER_PASSING_PAGE, FEWEST_PASSING_PAGES);
}

/* Passing pages go first once they have had their short stay, which is long enough to be used. */
static const struct page *passing_victim(struct replacement *replacement,
                                         struct policy_clock policy_clock)
{
    uint64_t address;
    const struct page *page = page_queue_peek(&replacement->passing, &address);
    return page && (pages_since(page->mark, policy_clock.now) > short_stay(policy_clock) ||
                    !page_queue_peek(&replacement->staying, &address))
               ? page
               : NULL;
}

int64_t replacement_coldness(struct replacement *replacement, struct policy_clock policy_clock)
{
    uint64_t address;
    const struct page *page = passing_victim(replacement, policy_clock);
    if (page)
        return (int64_t)(pages_since(page->mark, policy_clock.now) * BUDGET_PER_PASSING_PAGE);
    page = page_queue_peek(&replacement->staying, &address);
    return page ? (int64_t)pages_since(page->mark, policy_clock.now) : -1;
}

struct page *replacement_pick(struct replacement *replacement, struct policy_clock policy_clock,
                              uint64_t *address)
{
    struct page *page;
    while (passing_victim(replacement, policy_clock)) {
        page = page_queue_pop(&replacement->passing, address);
        if (pages_since(page->mark, policy_clock.now) <= OVERSTAY * short_stay(policy_clock))
            return page;
        /* It came when there was room to spare. Keeping it spares the next pass a fetch. */
        page->passing = false;
        page_queue_push(&replacement->staying, *address, page->mark);
    }
    for (int spared = 0; spared < MOST_SPARED_AT_ONCE; spared++) {
        page = page_queue_pop(&replacement->staying, address);
        if (!page || page->credit == 0)
            return page;
        page->credit--;
        page->mark = policy_clock.now;
        page_queue_push(&replacement->staying, *address, policy_clock.now);
    }
    return NULL;
}
