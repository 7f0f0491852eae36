#include "pager/arming.h"

#include "pager/layout.h"
#include "pager/mappings.h"
#include "pager/stop.h"
#include "pager/uffd.h"

bool arming_is_possible(const struct space *space)
{
    return space->phase == PHASE_UNARMED && space->process.pagemap >= 0 &&
           space->process.smaps >= 0;
}

void arming_begin(struct space *space)
{
    /* Until now every MADV_DONTFORK was the program's own. From now on there are fences too. */
    struct mappings mappings;
    if (mappings_read(space->process.smaps, &mappings) == 0) {
        range_set_clear(&space->dontfork);
        range_set_add_all(&space->dontfork, &mappings.dontfork);
    }
    mappings_destroy(&mappings);

    log_line(LOG_INFO, "the job nears its budget: process %d is paged from here on",
             space->process.pid);
    space->phase = PHASE_ARMING;
    space->arming_pass_holds = false;
    space->process.mailbox->armed = true;
    space->pager->budget.paging = true;
}

void arming_adopt(struct space *space, struct range range)
{
    struct range_set present = range_set_on_heap();
    space->may_be_huge |= mappings_scan(space->process.pagemap, range, SCAN_PRESENT, &present);
    for (size_t i = 0; i < present.count; i++) {
        for (uint64_t at = present.items[i].start; at < present.items[i].end; at += PAGE_BYTES) {
            struct page *page = page_table_ensure(&space->table, at);
            if (page->state == PAGE_UNTOUCHED)
                space_make_resident(space, at, page);
        }
    }
    range_set_free(&present);
}

/* Neighbouring mappings show as one range, and one of them may belong to another userfaultfd. */
/* NOLINTNEXTLINE(misc-no-recursion): it halves a range of less than 35 bits. */
static void arm_range(struct space *space, struct range range, const struct range_set *known)
{
    if (uffd_register(space->process.uffd, range, true)) {
        range_set_add(&space->ranges, range);
        range_set_add(&space->unfenced, range);
        arming_adopt(space, range);
    } else if (range_bytes(range) > PAGE_BYTES && range_set_overlaps(known, range)) {
        uint64_t middle = page_floor(range.start + range_bytes(range) / 2);
        arm_range(space, (struct range){range.start, middle}, known);
        arm_range(space, (struct range){middle, range.end}, known);
    }
}

/* The kernel is asked what is registered, because a mapping grows in place without an event. */
static void make_pass(struct space *space)
{
    struct range_set registered = range_set_on_heap();
    mappings_scan(space->process.pagemap, ALL_ADDRESSES, SCAN_REGISTERED, &registered);
    range_set_remove(&registered, (struct range){space->process.window,
                                                 space->process.window + sizeof(struct window)});

    struct range_set known = space->ranges;
    space->ranges = range_set_on_heap();
    space_reserve(space, 0);
    range_set_free(&space->writable);
    for (size_t i = 0; i < registered.count; i++)
        arm_range(space, registered.items[i], &known);
    for (struct range rest = ALL_ADDRESSES, gap; range_set_next_gap(&space->ranges, &rest, &gap);)
        space_discard(space, &space->table, gap);
    range_set_free(&known);
    range_set_free(&registered);
}

void arming_advance(struct space *space)
{
    /* A mapping that moves during a pass can slip through it unarmed. Then it is made again. */
    while (space->phase == PHASE_ARMING && layout_settle(space)) {
        if (space->arming_pass_holds) {
            space->phase = PHASE_ARMED;
        } else {
            make_pass(space);
            space->arming_pass_holds = true;
        }
    }
}
