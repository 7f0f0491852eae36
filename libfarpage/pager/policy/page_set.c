#include "pager/policy/page_set.h"

#include "base/stop.h"

#include <stdatomic.h>

void page_set_init(struct page_set *set, struct page_owner owner)
{
    *set = (struct page_set){
        .owner = owner,
        .resident.active = {.table = &set->table, .state = PAGE_RESIDENT},
        .resident.use_once = {.table = &set->table, .state = PAGE_RESIDENT},
        .kept = {.table = &set->table, .state = PAGE_KEPT},
        .inactive = {.table = &set->table, .state = PAGE_INACTIVE},
        .prefetcher.table = &set->table,
    };
}

void page_set_destroy(struct page_set *set)
{
    page_queue_destroy(&set->resident.active);
    page_queue_destroy(&set->resident.use_once);
    page_queue_destroy(&set->kept);
    page_queue_destroy(&set->inactive);
    page_table_free_spares(&set->table);
}

void page_set_provision(struct page_set *set)
{
    page_table_provision(&set->table);
    page_queue_provision(&set->resident.active);
    page_queue_provision(&set->resident.use_once);
    page_queue_provision(&set->inactive);
    page_queue_provision(&set->kept);
}

void page_set_move(struct page_set *set, struct page *page, enum page_state state)
{
    enum page_state from = page->state;
    if (!page_move_is_legal(from, state))
        stop_job("internal error: a page went from %s to %s", page_state_name(from),
                 page_state_name(state));
    set->counts[from] -= from != PAGE_UNTOUCHED;
    set->counts[state] += state != PAGE_UNTOUCHED;
    set->owner.on_move(set->owner.context, page, state);
    page->state = state;
}

static inline void enqueue(struct page_set *set, uint64_t address, const struct page *page)
{
    if (page->state == PAGE_RESIDENT)
        page_queue_push(replacement_queue(&set->resident, page), address, page->mark);
    else if (page->state == PAGE_INACTIVE)
        page_queue_push(&set->inactive, address, page->mark);
    else if (page->state == PAGE_KEPT && !page->pinned)
        page_queue_push(&set->kept, address, page->mark);
}

void page_set_enter(struct page_set *set, uint64_t address, struct page *page,
                    enum page_state state)
{
    page_set_move(set, page, state);
    page->mark = page_set_clock(set).now;
    enqueue(set, address, page);
}

void page_set_make_resident(struct page_set *set, uint64_t address, struct page *page)
{
    /* A far page's return was noted when its fetch began, while its mark was still the time. */
    if (page->state == PAGE_INACTIVE)
        replacement_note_return(page, page_set_clock(set), false);
    if (page->state != PAGE_KEPT || !page->pinned)
        page_set_move(set, page, page->pinned ? PAGE_KEPT : PAGE_RESIDENT);
    atomic_fetch_add_explicit(set->owner.installs, 1, memory_order_relaxed);
    page->mark = page_set_clock(set).now;
    enqueue(set, address, page);
}

void page_set_forget(struct page_set *set, struct page *page)
{
    page_set_move(set, page, PAGE_UNTOUCHED);
    *page = (struct page){.pinned = page->pinned};
}

void page_set_inherit(struct page_set *child, uint64_t address, const struct page *original)
{
    struct page *page = page_table_ensure(&child->table, address);
    *page = *original;
    page->state = PAGE_UNTOUCHED;
    page->pinned &= PIN_NEEDED;
    enum page_state state = original->state;
    if (state == PAGE_FETCHING)
        state = PAGE_FAR;
    if (state == PAGE_KEPT && !page->pinned)
        state = PAGE_RESIDENT; /* Locks are not inherited. */
    page_set_move(child, page, state);
    enqueue(child, address, page);
}

void page_set_remap(struct page_set *set, struct page *page, struct page_table *table,
                    uint64_t address)
{
    if (page->state == PAGE_FETCHING)
        page_set_move(set, page, PAGE_FAR);
    struct page *moved = page_table_ensure(table, address);
    *moved = *page;
    *page = (struct page){0};
    if (table == &set->table)
        enqueue(set, address, moved);
}
