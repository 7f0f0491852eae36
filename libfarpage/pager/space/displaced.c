#include "pager/space/displaced.h"

#include "base/stop.h"
#include "pager/kernel/mappings.h"
#include "pager/space/space.h"

void stop_in_doubt(const struct space *space)
{
    stop_job("threads of process %d remapped the same addresses at once by direct system calls, "
             "and the order of their calls cannot be told",
             space->process.pid);
}

static void drop(struct space *space, struct page *copy)
{
    if (copy->state == PAGE_INACTIVE)
        frames_release(&space->pager->frames, copy->mark);
    store_release(space->pager->store, copy->slot);
    *copy = (struct page){0};
}

static void drop_range(struct space *space, struct range range)
{
    struct displaced *displaced = &space->displaced;
    PAGE_TABLE_FOREACH (at, &displaced->pages, range)
        drop(space, at.page);
    page_table_prune(&displaced->pages, range);
    range_set_remove(&displaced->ranges, range);
}

/* Copies the pages of `range` that are away to the same offsets from `to`. */
static void copy_range(struct space *space, const struct page_table *table, struct range range,
                       uint64_t to)
{
    struct displaced *displaced = &space->displaced;
    bool any = false;
    PAGE_TABLE_FOREACH (at, table, range) {
        if (!page_state_is_away(at.page->state))
            continue;
        struct page *copy = page_table_ensure(&displaced->pages, to + (at.address - range.start));
        drop(space, copy);
        space_retain_contents(space, at.page);
        *copy = *at.page;
        displaced->has_leaving |= copy->state == PAGE_LEAVING;
        any = true;
    }
    if (any)
        range_set_add(&displaced->ranges, (struct range){to, to + range_bytes(range)});
}

void displaced_keep(struct space *space, const struct page_table *table, struct range range)
{
    mutex_assert_held(&space->lock);
    if (!space->next_event_is_alone)
        copy_range(space, table, range, range.start);
}

void displaced_doubt(struct space *space, struct range range)
{
    mutex_assert_held(&space->lock);
    range_set_add(&space->displaced.doubted, range);
}

bool displaced_follow_remap(struct space *space, struct range from, uint64_t to)
{
    mutex_assert_held(&space->lock);
    struct displaced *displaced = &space->displaced;
    struct range destination = {to, to + range_bytes(from)};
    bool lands_on_some = page_table_has_pages_away(&displaced->pages, destination);
    drop_range(space, destination);

    if (range_set_overlaps(&displaced->ranges, from) ||
        range_set_overlaps(&displaced->doubted, from)) {
        copy_range(space, &displaced->pages, from, to);
        displaced_doubt(space, destination);
    }
    return lands_on_some;
}

void displaced_follow_table(struct space *space, struct range from, uint64_t to)
{
    mutex_assert_held(&space->lock);
    copy_range(space, &space->pages.table, from, to);
    displaced_doubt(space, (struct range){to, to + range_bytes(from)});
}

/* The order has one page at each index, and the event left this one at the wrong address. */
static void restore_leaving(struct space *space, uint64_t address, struct page *copy)
{
    struct victim *victim = &space->eviction.victims[copy->mark];
    struct page *wrong = page_table_find(&space->pages.table, victim->address);
    if (wrong && wrong->state == PAGE_LEAVING && wrong->mark == copy->mark)
        page_set_forget(&space->pages, wrong);
    victim->address = address;

    struct page *page = page_table_ensure(&space->pages.table, address);
    page_set_move(&space->pages, page, PAGE_RESIDENT);
    page_set_move(&space->pages, page, PAGE_LEAVING);
    page->slot = copy->slot;
    page->mark = copy->mark;
}

static void restore(struct space *space, uint64_t address, struct page *copy)
{
    space_discard(space, &space->pages.table, range_of_pages(address, 1));
    if (copy->state == PAGE_LEAVING)
        restore_leaving(space, address, copy);
    else
        page_set_inherit(&space->pages, address, copy);
    *copy = (struct page){0};
}

static bool may_lack_marker(const struct space *space, uint64_t address, const struct page *page)
{
    if (page->state == PAGE_LEAVING && space->process.mailbox->order.unsure[page->mark])
        return true;
    return space->process.pagemap < 0 ||
           range_set_overlaps(&space->inbox.to_mark, range_of_pages(address, 1));
}

static void judge(struct space *space, struct range range, const struct range_set *marked)
{
    PAGE_TABLE_FOREACH (at, &space->displaced.pages, range) {
        if (page_state_is_away(page_set_state(&space->pages, at.address)))
            continue;
        if (range_set_overlaps(marked, range_of_pages(at.address, 1)))
            restore(space, at.address, at.page);
        else if (may_lack_marker(space, at.address, at.page))
            stop_in_doubt(space);
    }
}

bool displaced_settle(struct space *space)
{
    mutex_assert_held(&space->lock);
    const struct range_set *doubted = &space->displaced.doubted;
    int pagemap = space->process.pagemap;
    SCOPED_RANGE_SET marked = range_set_on_heap();
    SCOPED_RANGE_SET registered = range_set_on_heap();
    for (size_t i = 0; pagemap >= 0 && i < doubted->count; i++) {
        mappings_scan(pagemap, doubted->items[i], SCAN_MARKED, &marked);
        mappings_scan(pagemap, doubted->items[i], SCAN_REGISTERED, &registered);
    }
    if (doubted->count > 0 && !uffd_is_settled(space->process.uffd))
        return false;
    range_set_add_all(&space->ranges, &registered);
    for (size_t i = 0; i < doubted->count; i++)
        judge(space, doubted->items[i], &marked);
    for (size_t i = 0; space->phase == PHASE_ARMED && i < registered.count; i++)
        space_adopt(space, registered.items[i]);
    displaced_clear(space);
    return true;
}

void displaced_clear(struct space *space)
{
    mutex_assert_held(&space->lock);
    drop_range(space, ALL_ADDRESSES);
    range_set_clear(&space->displaced.doubted);
    space->displaced.has_leaving = false;
}
