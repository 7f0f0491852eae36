#include "pager/evict/arming.h"

#include "pager/evict/eviction.h"
#include "pager/evict/reclaimer.h"
#include "pager/kernel/uffd.h"
#include "pager/space/layout_events.h"

#define LOWEST_ADDRESS (64 * KIB) /* Some kernels refuse a range below vm.mmap_min_addr. */
enum {
    LEAST_ADVANCE_PAGES = 256,
    WRITABLE_PER_ADVANCE = 32,
    ROOM_PER_MARGIN = 8,
};

bool arming_is_possible(const struct space *space)
{
    mutex_assert_held(&space->lock);
    return space->phase == PHASE_UNARMED && !space->eviction.given_up &&
           space->process.pagemap >= 0 && space->process.smaps >= 0;
}

bool arming_is_under_way(const struct space *space)
{
    mutex_assert_held(&space->lock);
    return space->phase == PHASE_LISTING || space->phase == PHASE_ARMING;
}

static uint64_t writable_pages(const struct space *space)
{
    return min_u64(space->process.mailbox->writable, ADDRESS_LIMIT / PAGE_BYTES);
}

/* What the budget would have left, if the space were charged for just `pages`. */
static int64_t room_beside(const struct space *space, uint64_t pages)
{
    return budget_strict_room(&space->pager->budget) + space->reserved - (int64_t)pages;
}

/* The bounds close in as the room runs out, so that they cost no other process its room. */
static void set_bounds(struct space *space, uint64_t pages, uint64_t most)
{
    struct mailbox *mailbox = space->process.mailbox;
    int64_t room = room_beside(space, pages);
    uint64_t margin = room > 0 ? (uint64_t)room / ROOM_PER_MARGIN : 0;
    uint64_t advance = min_u64(margin, max_u64(pages / WRITABLE_PER_ADVANCE, LEAST_ADVANCE_PAGES));
    uint64_t allowance = min_u64(pages + advance, most);
    mailbox->floor = allowance - min_u64(allowance, margin);
    mailbox->allowance = allowance;
    /* A hook may have grown the process under the old allowance just now. */
    space_reserve(space, (int64_t)max_u64(allowance, min_u64(writable_pages(space), most)));
}

void arming_charge(struct space *space)
{
    mutex_assert_held(&space->lock);
    uint64_t pages = writable_pages(space);
    if (space->phase != PHASE_UNARMED)
        return;
    if (room_beside(space, pages) >= 0 || !arming_is_possible(space))
        set_bounds(space, pages, UINT64_MAX);
    else
        arming_begin(space, ARMED_FOR_BUDGET);
}

void arming_trim(struct space *space)
{
    mutex_assert_held(&space->lock);
    if (space->phase == PHASE_UNARMED)
        set_bounds(space, writable_pages(space), (uint64_t)space->reserved);
}

void arming_begin(struct space *space, const char *why)
{
    mutex_assert_held(&space->lock);
    /* First, so that a hook which finds it unset has given its advice before smaps is read. */
    space->process.mailbox->armed = true;
    space->process.mailbox->allowance = 0;
    log_line(LOG_INFO, "%s: process %d is paged from here on", why, space->process.pid);
    space->phase = PHASE_LISTING;
    space->eviction.grace.is_due = true; /* It may have forked before it was attached. */
    space->pager->budget.paging = true;
    eviction_send_order(space, ORDER_LIST);
    reclaimer_wake(space->pager->reclaimer);
}

/* Holes too: a fence that ended inside a mapping which has just grown would split it. */
static void plan_fence(struct space *space, const struct mappings *mappings)
{
    range_set_add(&space->unfenced, ALL_ADDRESSES);
    mappings_exclude(mappings, 0, MAPPING_ANONYMOUS, &space->unfenced);
    mappings_exclude(mappings, MAPPING_SPECIAL, 0, &space->unfenced);
    range_set_remove(&space->unfenced, space_agent_area(space));
}

/*
 * A few wide spans, holes and files too. Advice that ended inside a mapping which another thread
 * had just moved or grown would split it, and fail its next mremap.
 */
void arming_find_fenced(struct space *space, const struct mappings *mappings,
                        struct range_set *fenced)
{
    mutex_assert_held(&space->lock);
    SCOPED_RANGE_SET still_dontfork = mappings_select(mappings, MAPPING_DONTFORK, 0);
    range_set_intersect(&space->dontfork, &still_dontfork);

    range_set_add(fenced, ALL_ADDRESSES);
    mappings_exclude(mappings, MAPPING_SPECIAL, 0, fenced);
    range_set_remove_all(fenced, &space->dontfork);
    range_set_remove(fenced, space_agent_area(space));
}

void arming_give_up(struct space *space)
{
    mutex_assert_held(&space->lock);
    space->eviction.given_up = true;
    if (space->phase != PHASE_ARMED)
        return;
    SCOPED_MAPPINGS mappings;
    mappings_read(space->process.smaps, &mappings);
    arming_find_fenced(space, &mappings, &space->unfenced);
    reclaimer_wake(space->pager->reclaimer);
}

bool arming_pin(struct space *space, struct range range, uint32_t why)
{
    mutex_assert_held(&space->lock);
    bool any_leaving = false;
    for (struct range part; range_set_next(&space->ranges, &range, &part);) {
        for (uint64_t address = part.start; address < part.end; address += PAGE_BYTES) {
            struct page *page = page_table_ensure(&space->pages.table, address);
            page->pinned |= why;
            any_leaving |= page->state == PAGE_LEAVING;
            if (page->state == PAGE_RESIDENT)
                page_set_move(&space->pages, page, PAGE_KEPT);
        }
    }
    return !any_leaving;
}

/*
 * Hooks map without a reserve, which tells their mappings even after an inline mremap. Stacks
 * are advised against huge pages, and glibc may have put one where it had unmapped a heap.
 */
static struct range_set choose_pageable(const struct space *space, const struct mappings *mappings,
                                        uint32_t forbidden)
{
    struct range_set chosen = range_set_on_heap();
    forbidden |= MAPPING_EXECUTABLE | MAPPING_SPECIAL;
    for (size_t i = 0; i < mappings->count; i++) {
        struct range rest = mappings->items[i].range;
        uint32_t traits = mappings->items[i].traits;
        bool is_stack_like = traits & (MAPPING_NOHUGEPAGE | MAPPING_GROWSDOWN);
        if (!(traits & MAPPING_ANONYMOUS) || (traits & forbidden))
            continue;
        if ((traits & MAPPING_NORESERVE) && !is_stack_like && !space->process.mailbox->unhooked)
            range_set_add(&chosen, rest);
        else if ((traits & (MAPPING_NORESERVE | MAPPING_BRK)) || !is_stack_like)
            range_set_add_within(&chosen, &space->listed, rest);
    }
    range_set_remove(&chosen, space_agent_area(space));
    return chosen;
}

/* Holes too: a range that ended inside a mapping which has just moved or grown would split it. */
static struct range_set register_widely(const struct space *space)
{
    SCOPED_MAPPINGS mappings;
    mappings_read(space->process.smaps, &mappings);
    SCOPED_RANGE_SET chosen =
        choose_pageable(space, &mappings, MAPPING_REGISTERED | MAPPING_FAULTS);
    SCOPED_RANGE_SET spans = range_set_on_heap();
    if (mappings.count > 0 && !space->process.mailbox->unhooked)
        range_set_add(&spans, (struct range){LOWEST_ADDRESS, ADDRESS_LIMIT});
    mappings_exclude(&mappings, 0, 0, &spans);
    range_set_add_all(&spans, &chosen);

    struct range_set registered = range_set_on_heap();
    for (size_t i = 0; i < spans.count; i++) {
        struct range rest = spans.items[i];
        if (range_set_overlaps(&chosen, rest) && uffd_register(space->process.uffd, rest, false))
            range_set_add(&registered, rest);
        else
            for (struct range part; range_set_next(&chosen, &rest, &part);)
                if (uffd_register(space->process.uffd, part, false))
                    range_set_add(&registered, part);
    }
    return registered;
}

/*
 * For events only. Calls that no hook saw have made the notes stale, so the kernel's mappings have
 * the last word. `mappings` gets those that it ends with.
 */
static void register_listed(struct space *space, struct mappings *mappings)
{
    SCOPED_RANGE_SET registered = register_widely(space);

    /* Anything may have come into the holes meanwhile. From now on an event tells of it. */
    mappings_read(space->process.smaps, mappings);
    SCOPED_RANGE_SET unwanted = mappings_select(mappings, MAPPING_REGISTERED, 0);
    space->ranges = choose_pageable(space, mappings, 0);
    range_set_intersect(&space->ranges, &registered);
    range_set_intersect(&unwanted, &registered);
    range_set_remove_all(&unwanted, &space->ranges);
    for (size_t i = 0; i < unwanted.count; i++)
        uffd_unregister(space->process.uffd, unwanted.items[i]);
}

static void end_listing(struct space *space)
{
    struct mailbox *mailbox = space->process.mailbox;
    SCOPED_MAPPINGS mappings;
    register_listed(space, &mappings);
    /* Until now every MADV_DONTFORK was the program's own. */
    space->dontfork = mappings_select(&mappings, MAPPING_DONTFORK, 0);
    if (!mailbox->unhooked)
        plan_fence(space, &mappings);

    for (size_t i = 0; i < space->listed_pins.count; i++)
        arming_pin(space, space->listed_pins.items[i], PIN_NEEDED);
    range_set_free(&space->listed);
    range_set_free(&space->listed_pins);
    mailbox->large_unmaps++;
    mailbox->registered = true;
    space->phase = PHASE_ARMING;
    space->arming_pass_holds = false;
}

static void take_list(struct space *space)
{
    const struct order *order = &space->process.mailbox->order;
    uint64_t count = min_u64(order->range_count, ORDER_PAGES);
    for (uint64_t i = 0; i < count; i++)
        range_set_add(order->are_pins ? &space->listed_pins : &space->listed,
                      whole_pages_of(order->ranges[i]));
    eviction_end_order(space);
    if (count > 0 && (!order->are_pins || count == ORDER_PAGES))
        eviction_send_order(space, ORDER_LIST);
    else
        end_listing(space);
}

/* Neighbouring mappings show as one range, and one of them may belong to another userfaultfd. */
/* NOLINTNEXTLINE(misc-no-recursion): it halves a range of less than 35 bits. */
static void arm_range(struct space *space, struct range range, const struct range_set *known)
{
    if (uffd_register(space->process.uffd, range, true)) {
        range_set_add(&space->ranges, range);
        space_adopt(space, range);
    } else if (range_bytes(range) > PAGE_BYTES && range_set_overlaps(known, range)) {
        uint64_t middle = page_floor(range.start + range_bytes(range) / 2);
        arm_range(space, (struct range){range.start, middle}, known);
        arm_range(space, (struct range){middle, range.end}, known);
    }
}

/* The kernel is asked, because a mapping grows in place without an event. */
static struct range_set find_registered(const struct space *space)
{
    struct range_set registered = range_set_on_heap();
    mappings_scan(space->process.pagemap, ALL_ADDRESSES, SCAN_REGISTERED, &registered);
    range_set_remove(&registered, space_agent_area(space));
    return registered;
}

/* False if something grew meanwhile. */
static bool make_pass(struct space *space)
{
    SCOPED_RANGE_SET before = find_registered(space);
    SCOPED_RANGE_SET known = space->ranges;
    space->ranges = range_set_on_heap();
    space_reserve(space, 0);
    for (size_t i = 0; i < before.count; i++)
        arm_range(space, before.items[i], &known);
    space_discard_unranged(space);

    SCOPED_RANGE_SET after = find_registered(space);
    range_set_remove_all(&after, &before);
    return after.count == 0;
}

void arming_advance(struct space *space)
{
    mutex_assert_held(&space->lock);
    if (space->phase == PHASE_LISTING && space->process.mailbox->order.kind == ORDER_NONE)
        take_list(space);
    /* A mapping that moves or grows during a pass can slip through it. Then it is made again. */
    while (space->phase == PHASE_ARMING && layout_settle(space)) {
        if (space->arming_pass_holds)
            space->phase = PHASE_ARMED;
        else
            space->arming_pass_holds = make_pass(space);
    }
}
