#include "pager/fork_snapshot.h"

#include "base/clock.h"
#include "contract/markers.h"
#include "pager/evict/arming.h"
#include "pager/evict/eviction.h"
#include "pager/evict/reclaimer.h"
#include "pager/kernel/mappings.h"
#include "pager/kernel/threads.h"
#include "pager/kernel/uffd.h"
#include "pager/space/remap.h"
#include "pager/space/trace.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define POLL_INTERVAL (50 * MICROSECOND)
#define KILL_GRACE (100 * MILLISECOND)

static bool parent_lives(const struct snapshot *snapshot)
{
    mutex_assert_held(&snapshot->parent->lock);
    return snapshot->parent->life == SPACE_ATTACHED;
}

static void pause_briefly(struct space *space)
{
    space_unlock(space);
    reclaimer_wake_if_short(space->pager->reclaimer);
    clock_sleep(POLL_INTERVAL);
    space_lock(space);
}

/*
 * Copy-on-write raises no fault that the pager sees, so the child is charged for every page that
 * it will share. Claiming them now has the reclaimer make the room.
 */
static bool child_fits(struct space *parent, int64_t *claimed)
{
    int64_t needed =
        (int64_t)(space_charged(parent) - parent->pages.counts[PAGE_KEPT]) + parent->reserved;
    struct budget *budget = &parent->pager->budget;
    budget_charge_shared(budget, needed - *claimed);
    *claimed = needed;
    return needed == 0 || budget_room(budget) >= 0;
}

/* If not, as after a setuid(), the child's will not be either, and it could never be armed. */
static bool page_map_is_readable(const struct space *parent)
{
    int pagemap = mappings_open(parent->process.pid, "pagemap");
    return pagemap >= 0 && close(pagemap) == 0;
}

static bool is_at_rest(struct space *parent)
{
    eviction_collect(parent, COPY_LOCKED);
    return inbox_recall(parent) && parent->eviction.kind == ORDER_NONE &&
           !parent->eviction.staged && !arming_is_under_way(parent) &&
           parent->unfenced.count == 0 && layout_settle(parent) &&
           layout_forget_unmarked(parent, ALL_ADDRESSES) != INSTALL_LATER;
}

static void copy_pages(const struct space *parent, struct space *child,
                       const struct range_set *inherited)
{
    for (size_t i = 0; i < inherited->count; i++) {
        PAGE_TABLE_FOREACH (at, &parent->pages.table, inherited->items[i]) {
            space_retain_contents(child, at.page);
            page_set_inherit(&child->pages, at.address, at.page);
        }
    }
}

/* smaps is asked, because direct system calls change extents and flags without an event. */
static int copy_armed(struct snapshot *snapshot)
{
    const struct space *parent = snapshot->parent;
    struct space *child = snapshot->child;
    SCOPED_MAPPINGS mappings;
    int status = mappings_read(parent->process.smaps, &mappings);
    if (status < 0)
        return status;
    range_set_add_all(&snapshot->known, &parent->ranges);
    arming_find_fenced(snapshot->parent, &mappings, &snapshot->fenced);
    child->ranges = mappings_select(&mappings, MAPPING_ANONYMOUS | MAPPING_REGISTERED, 0);
    /* A mapping may have moved already, while the table has its pages at the old place. */
    if (!uffd_is_settled(parent->process.uffd))
        range_set_add_all(&child->ranges, &parent->ranges);
    range_set_intersect(&child->ranges, &snapshot->fenced);

    SCOPED_RANGE_SET inherited = range_set_on_heap();
    range_set_add_all(&inherited, &child->ranges);
    mappings_exclude(&mappings, MAPPING_WIPEONFORK, 0, &inherited);
    copy_pages(parent, child, &inherited);
    return 0;
}

static int copy(struct snapshot *snapshot)
{
    const struct space *parent = snapshot->parent;
    struct space *child = snapshot->child;
    child->phase = parent->phase;
    child->may_be_huge = parent->may_be_huge;
    trace_add_range(child, EVENT_FORK, range_of_pages(0, 1), parent->id);
    if (parent->phase == PHASE_ARMED)
        return copy_armed(snapshot);

    space_reserve(child, parent->reserved);
    return 0;
}

/* One thread is the agent, and one forks. Where /proc hides them, there may be more. */
static bool has_other_threads(const struct space *parent)
{
    return process_stat(parent->process.pid).threads != 2;
}

int snapshot_check(const struct space *parent, struct error *error)
{
    if (parent->process.pagemap >= 0 || !has_other_threads(parent))
        return 0;
    return error_set(error, -EACCES,
                     "it forks while other threads run, and its page map in /proc cannot be "
                     "opened to see what they discard");
}

int snapshot_take(struct snapshot *snapshot, struct space *parent, struct space *child)
{
    struct pager *pager = parent->pager;
    *snapshot = (struct snapshot){
        .parent = parent,
        .child = child,
        .fenced = range_set_on_heap(),
        .known = range_set_on_heap(),
        .emptied = range_set_on_heap(),
        .thawed = true,
    };

    int64_t claimed = 0;
    space_lock(parent);
    /* A child is told to go on just before it counts as attached, and may fork at once. */
    while (parent->life == SPACE_UNBORN)
        pause_briefly(parent);
    if (!parent->frozen && arming_is_possible(parent) && !page_map_is_readable(parent))
        arming_begin(parent, "its children will not be able to read their mappings");
    arming_trim(parent);
    while (parent_lives(snapshot) && (parent->late || !child_fits(parent, &claimed)))
        pause_briefly(parent);
    parent->eviction.forking = true;
    while (parent_lives(snapshot) && !is_at_rest(parent))
        pause_briefly(parent);
    parent->eviction.forking = false;
    budget_charge_shared(&pager->budget, -claimed);

    int status = -ESRCH;
    if (parent_lives(snapshot)) {
        parent->process.mailbox->frozen = parent->frozen = true;
        snapshot->thawed = false;
        mutex_lock_nested(&snapshot->child->lock);
        snapshot->child->inherited = parent->charge;
        status = copy(snapshot);
        space_unlock(snapshot->child);
    }
    space_unlock(parent);
    return status;
}

static bool has_pages_away(const struct space *space, const struct range_set *ranges)
{
    for (size_t i = 0; i < ranges->count; i++)
        if (page_table_has_pages_away(&space->pages.table, ranges->items[i]))
            return true;
    return false;
}

/* Other threads' calls that raise no event show only in the parent's page map. */
static void find_discards(struct snapshot *snapshot)
{
    const struct process *parent = &snapshot->parent->process;
    SCOPED_RANGE_SET registered = range_set_on_heap();
    mappings_scan(parent->pagemap, ALL_ADDRESSES, SCAN_EMPTY, &snapshot->emptied);
    mappings_scan(parent->pagemap, ALL_ADDRESSES, SCAN_REGISTERED, &registered);
    for (struct range rest = ALL_ADDRESSES, gap; range_set_next_gap(&registered, &rest, &gap);)
        snapshot->disturbed |= page_table_has_pages_away(&snapshot->parent->pages.table, gap);

    /* A killed thread stops waiting for its event, and so discards after the clone. */
    if (!has_pages_away(snapshot->parent, &snapshot->emptied))
        return;
    for (uint64_t start = clock_now(); parent_lives(snapshot) && clock_now() - start < KILL_GRACE;)
        pause_briefly(snapshot->parent);
    if (!parent_lives(snapshot))
        range_set_clear(&snapshot->emptied);
}

void snapshot_thaw(struct snapshot *snapshot)
{
    if (snapshot->thawed)
        return;
    snapshot->thawed = true;

    struct space *parent = snapshot->parent;
    space_lock(parent);
    parent->eviction.grace.is_due |= has_other_threads(parent);
    if (parent->phase == PHASE_ARMED && parent->process.pagemap >= 0)
        find_discards(snapshot);
    snapshot->disturbed |= !uffd_is_settled(parent->process.uffd);
    parent->process.mailbox->frozen = parent->frozen = false;
    syscall(SYS_futex, &parent->process.mailbox->frozen, FUTEX_WAKE, 1);
    if (snapshot->disturbed)
        parent->late = &snapshot->late;
    space_unlock(parent);
    handlers_wake(parent->pager);
    reclaimer_wake(parent->pager->reclaimer);
}

static void await_late_remaps(struct snapshot *snapshot)
{
    struct space *parent = snapshot->parent;
    space_lock(parent);
    while (parent->late == &snapshot->late && parent->life != SPACE_GONE)
        pause_briefly(parent);
    if (parent->late == &snapshot->late)
        parent->late = NULL;
    space_unlock(parent);
}

/*
 * A call that another thread had under way took effect either before the clone or after it. The
 * child's own mappings tell which: a fenced mapping bears advice, and a fresh one none.
 */
static void follow_late_remaps(struct snapshot *snapshot, const struct mappings *mappings)
{
    struct space *child = snapshot->child;
    SCOPED_RANGE_SET advised = mappings_select(mappings, MAPPING_ANONYMOUS | MAPPING_ADVISED, 0);
    SCOPED_RANGE_SET destinations = range_set_on_heap();
    SCOPED_RANGE_SET reached = range_set_on_heap();
    struct page_table moving = {0};

    for (size_t i = 0; i < snapshot->late.count; i++) {
        struct remap_event event = snapshot->late.events[i];
        struct range destination = {event.to, event.to + range_bytes(event.from)};
        struct range first = range_of_pages(event.from.start, 1);
        /* The source may have stayed, or a neighbour grown over it. */
        bool has_arrived = range_set_overlaps(&snapshot->emptied, first) &&
                           range_set_overlaps(&advised, range_of_pages(event.to, 1)) &&
                           !range_set_overlaps(&snapshot->known, destination) &&
                           !range_set_overlaps(&reached, destination);
        /* A thread's second call began after the thaw, whatever the child lacks. */
        bool after_clone = (range_set_overlaps(&advised, first) && !has_arrived) ||
                           range_set_overlaps(&reached, event.from) ||
                           range_set_overlaps(&destinations, destination);
        range_set_add(&reached, destination);
        range_set_remove(&snapshot->emptied, event.from);
        range_set_remove(&snapshot->emptied, destination);
        if (after_clone)
            continue;
        remap_transfer(child, &child->pages.table, event.from, &moving, event.to);
        range_set_add(&destinations, destination);
    }
    for (size_t i = 0; i < destinations.count; i++) {
        struct range destination = destinations.items[i];
        space_discard(child, &child->pages.table, destination);
        remap_transfer(child, &moving, destination, &child->pages.table, destination.start);
        range_set_add(&child->ranges, destination);
    }
    range_set_intersect(&child->ranges, &advised);
}

/* Whole mappings, since one may have grown in place after the snapshot, which raises no event. */
static void widen_to_mappings(struct space *child, const struct mappings *mappings)
{
    struct range_set whole = range_set_on_heap();
    for (const struct mapping *mapping = mappings->items;
         mapping < mappings->items + mappings->count; mapping++)
        if ((mapping->traits & MAPPING_ANONYMOUS) &&
            range_set_overlaps(&child->ranges, mapping->range))
            range_set_add(&whole, mapping->range);
    range_set_remove(&whole, space_agent_area(child));
    range_set_free(&child->ranges);
    child->ranges = whole;
}

/* A child that has lost sight of /proc can do without it, as long as nothing else was going on. */
static bool match_mappings(struct snapshot *snapshot)
{
    struct space *child = snapshot->child;
    SCOPED_MAPPINGS mappings;
    if (mappings_read(child->process.smaps, &mappings) < 0)
        return !snapshot->disturbed;
    if (snapshot->disturbed)
        follow_late_remaps(snapshot, &mappings);
    widen_to_mappings(child, &mappings);
    return true;
}

/* Guards are inherited, so the child has those that came between the snapshot and the clone. */
static void forget_guarded(struct space *child)
{
    SCOPED_RANGE_SET guarded = range_set_on_heap();
    if (child->process.pagemap >= 0)
        mappings_scan(child->process.pagemap, ALL_ADDRESSES, SCAN_SWAPPED, &guarded);
    for (size_t i = 0; i < guarded.count; i++) {
        PAGE_TABLE_FOREACH (at, &child->pages.table, guarded.items[i])
            if (page_state_is_away(at.page->state))
                page_set_forget(&child->pages, at.page);
    }
}

/* A page that appeared before the registration would hide the true one. */
static bool far_page_has_appeared(struct snapshot *snapshot)
{
    struct space *child = snapshot->child;
    SCOPED_RANGE_SET present = range_set_on_heap();
    if (child->process.pagemap >= 0)
        mappings_scan(child->process.pagemap, ALL_ADDRESSES, SCAN_PRESENT, &present);

    if (!snapshot->disturbed)
        return has_pages_away(child, &present);
    /* Another thread's new stack, at an address that had just been freed, bears advice too. */
    for (size_t i = 0; i < present.count; i++)
        if (page_table_has_pages_away(&child->pages.table, present.items[i]))
            space_discard(child, &child->pages.table, present.items[i]);
    return false;
}

/* A fork drops the markers. Pages that are present come to no harm, so runs go on across them. */
static bool mark_pages_away(const struct space *child)
{
    struct range run = {0};
    uint64_t next = 0;
    uint64_t address;
    const struct page *page;
    for (struct range rest = ALL_ADDRESSES;;) {
        page = page_table_next(&child->pages.table, &rest, &address);
        if (!page || address != next) {
            if (!range_is_empty(run) && markers_set(child->process.uffd, run) < 0)
                return false;
            run = (struct range){0};
        }
        if (!page)
            return true;
        next = address + PAGE_BYTES;
        if (page_state_is_away(page->state))
            run = (struct range){range_is_empty(run) ? address : run.start, next};
    }
}

/* A kernel that let the zero page replace a marker would have every far page taken for discarded.
 */
static bool markers_can_be_probed(const struct space *child)
{
    int uffd = child->process.uffd;
    struct range page =
        range_of_pages(child->process.agent_area + offsetof(struct agent_area, staging), 1);
    return markers_set(uffd, page) == 0 &&
           uffd_fill_if_empty(uffd, page.start) == INSTALL_PRESENT &&
           markers_clear(uffd, page) == 0;
}

static int register_ranges(struct snapshot *snapshot, struct error *error)
{
    struct space *child = snapshot->child;
    if (!match_mappings(snapshot))
        return error_set(error, -EIO, "cannot read its mappings in /proc");

    for (struct range rest = ALL_ADDRESSES, range; range_set_next(&child->ranges, &rest, &range);) {
        if (uffd_register(child->process.uffd, range, true))
            continue;
        if (page_table_has_pages_away(&child->pages.table, range))
            return error_set(error, -EIO, "the kernel would not register its memory");
        range_set_remove(&child->ranges, range);
    }
    space_discard_unranged(child);
    forget_guarded(child);

    if (far_page_has_appeared(snapshot))
        return error_set(error, -EIO, "it touched a far page before farpage could take hold");
    if (has_pages_away(child, &snapshot->emptied))
        return error_set(error, -EIO,
                         "another thread discarded far pages by direct system calls during the "
                         "fork, and the order of their calls cannot be told");
    if (!mark_pages_away(child) || (child->process.pagemap < 0 && !markers_can_be_probed(child)))
        return error_set(error, -EIO, "the kernel would not mark its far pages");
    child->process.mailbox->armed = child->process.mailbox->registered = true;
    return 0;
}

int snapshot_hand_over(struct snapshot *snapshot, struct error *error)
{
    await_late_remaps(snapshot);
    struct space *child = snapshot->child;
    space_lock(child);
    child->process.mailbox->writable = child->process.mailbox->allowance =
        (uint64_t)child->reserved;
    int status = child->phase == PHASE_ARMED ? register_ranges(snapshot, error) : 0;
    space_unlock(child);
    return status;
}

void snapshot_end(struct snapshot *snapshot)
{
    snapshot_thaw(snapshot);
    await_late_remaps(snapshot);
    free(snapshot->late.events);
    range_set_free(&snapshot->emptied);
    range_set_free(&snapshot->known);
    range_set_free(&snapshot->fenced);
    space_release(snapshot->parent);
}
