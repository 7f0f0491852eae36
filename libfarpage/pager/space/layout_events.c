#include "pager/space/layout_events.h"

#include "base/clock.h"
#include "base/stop.h"
#include "contract/kernel_abi.h"
#include "contract/markers.h"
#include "contract/message.h"
#include "pager/kernel/mappings.h"
#include "pager/kernel/threads.h"
#include "pager/kernel/uffd.h"
#include "pager/space/remap.h"
#include "pager/space/trace.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/*
 * Discarded pages vanish only some time after their event. An armed space forgets them until a
 * fault installs them again, but one that is being armed could adopt them, and so waits this long.
 */
#define DISCARD_GRACE (250 * MILLISECOND)

enum {
    ENTRIES_AT_ONCE = 512
};

#define STARVING_AFTER MILLISECOND
#define THROTTLE_AFTER (4 * MILLISECOND)
#define THROTTLE_INTERVAL MILLISECOND
#define STARVING_FOR (100 * MILLISECOND)
#define OVERTAKEN_GRACE (50 * MILLISECOND)
#define PAUSE_GRACE (250 * MILLISECOND)

static void on_remove(struct space *space, struct range range)
{
    if (space->phase != PHASE_ARMED && range_set_overlaps(&space->ranges, range))
        space->eviction.not_before = clock_now() + DISCARD_GRACE;
    trace_add_range(space, EVENT_DISCARD, range, 0);
    remap_apply_remove(space, range);
    space_discard(space, &space->pages.table, range);
}

static void on_unmap(struct space *space, struct range range)
{
    struct range gone = remap_take_own_unmap(space, range);
    if (!range_is_empty(gone)) {
        trace_add_range(space, EVENT_DISCARD, gone, 0);
        remap_apply_unmap(space, gone);
        space_discard(space, &space->pages.table, gone);
        range_set_remove(&space->ranges, gone);
    }
    range_set_remove(&space->dontfork, range);
    if (range_bytes(range) >= LARGE_UNMAP_BYTES)
        space->process.mailbox->large_unmaps++;
}

/* A remap moves one mapping, which has the same flags throughout. */
static void carry_over(struct range_set *set, struct range from, uint64_t to)
{
    struct range destination = {to, to + range_bytes(from)};
    if (range_set_overlaps(set, from))
        range_set_add(set, destination);
    else
        range_set_remove(set, destination);
}

/*
 * A thread that has changed the layout and not yet queued its event is runnable. The one that
 * overtook it stays blocked until the next read, so waiting now keeps their events in order.
 */
static void await_overtaken_thread(const struct space *space)
{
    for (uint64_t start = clock_now();
         clock_now() - start < OVERTAKEN_GRACE &&
         threads_count(space->process.pid, space->process.agent_tid, "R") > 0;)
        clock_sleep(100 * MICROSECOND);
}

/* The next call on the same addresses could not be told from the overtaken one, so it must wait. */
static void pause_callers(struct space *space)
{
    /* The agent cannot answer while it waits for a page. */
    bool may_fault = space->eviction.kind == ORDER_UNSHARE;
    space->process.mailbox->paused = space->has_paused_callers = true;
    space->awaits_throttle_until = clock_now() + (may_fault ? OVERTAKEN_GRACE : PAUSE_GRACE);
    message_signal_once(space->process.socket, MESSAGE_THROTTLE,
                        &space->process.mailbox->throttle_asked);
}

static bool awaits_throttle(struct space *space, uint64_t now)
{
    if (!space->process.mailbox->throttle_asked)
        space->awaits_throttle_until = 0;
    return now < space->awaits_throttle_until;
}

static void on_remap(struct space *space, struct range reported, uint64_t to)
{
    struct range from = remap_true_source(space, reported, to);
    struct late_remaps *late = space->late;
    if (late) {
        late->events = must_have(realloc(late->events, (late->count + 1) * sizeof *late->events));
        late->events[late->count++] = (struct remap_event){from, to};
    }
    carry_over(&space->dontfork, from, to);
    space->arming_pass_holds = false;
    inbox_follow_remap(space, from, to);
    trace_add_range(space, EVENT_MOVE, from, to / PAGE_BYTES);

    if (remap_hold(space, from, reported.end, to)) {
        await_overtaken_thread(space);
        if (remap_count_callers(space))
            pause_callers(space);
    }
}

static void on_fault(struct space *space, const struct uffd_msg *message, uint64_t now)
{
    if (space->fault_count == space->fault_capacity)
        space_provision(space);
    space->last_faulter = (pid_t)message->arg.pagefault.feat.ptid;
    space->faults[space->fault_count++] = (struct fault){
        .address = page_floor(message->arg.pagefault.address),
        .seen_at = now,
        .write = (message->arg.pagefault.flags & UFFD_PAGEFAULT_FLAG_WRITE) != 0,
        .thread = space->last_faulter,
    };
}

static void apply(struct space *space, const struct uffd_msg *message, uint64_t now)
{
    struct range range = {message->arg.remove.start, message->arg.remove.end};
    switch (message->event) {
    case UFFD_EVENT_PAGEFAULT:
        on_fault(space, message, now);
        break;
    case UFFD_EVENT_REMOVE:
        inbox_recall_locked(space, range);
        on_remove(space, range);
        break;
    case UFFD_EVENT_UNMAP:
        inbox_recall_locked(space, range);
        on_unmap(space, range);
        break;
    case UFFD_EVENT_REMAP:
        range.start = message->arg.remap.from;
        range.end = range.start + message->arg.remap.len;
        inbox_recall_locked(space, ALL_ADDRESSES);
        on_remap(space, range, message->arg.remap.to);
        break;
    default:
        stop_job("the kernel sent the unknown userfaultfd event %u", message->event);
    }
}

/* Whether some page's fate could not be read from its marker. */
static bool lacks_markers(const struct space *space)
{
    return space->process.pagemap < 0 || space->inbox.unsure.count > 0 ||
           memchr(space->process.mailbox->order.unsure, true, space->eviction.count) != NULL;
}

/*
 * Looks at what the next event may be judged by, once it is queued. False if none is, or if its
 * caller must be paused first: without markers, or over displaced pages, one thread's successive
 * calls could not be told from the overtaking calls of two.
 */
static bool prepare_for_event(struct space *space)
{
    bool is_delicate = lacks_markers(space) || remap_covers_displaced(space);
    if (!space->held && !is_delicate)
        return true;
    space->unread = poll(&(struct pollfd){.fd = space->process.uffd, .events = POLLIN}, 1, 0) > 0;
    if (!space->unread)
        return false;
    if (is_delicate && !uffd_is_settled(space->process.uffd)) {
        /* A process without a page map would be paused at every call. */
        if (!space->next_caller_is_paused && (space->process.pagemap >= 0 || space->held)) {
            space->next_caller_is_paused = true;
            pause_callers(space);
            return false;
        }
        space->next_event_is_alone =
            threads_count(space->process.pid, space->process.agent_tid, "RD") == 1;
    }
    remap_probe(space);
    return true;
}

/*
 * A thread resumes as soon as its event is read, and can have its next one queued before the same
 * read() returns. So once pages may be away, messages are read singly.
 */
static bool read_message(struct space *space, uint64_t now)
{
    struct uffd_msg message;
    space->unread = read(space->process.uffd, &message, sizeof message) == sizeof message;
    if (space->unread)
        apply(space, &message, now);
    else if (errno != EAGAIN)
        stop_job("cannot read a userfaultfd: %s", strerror(errno));
    space->next_event_is_alone = space->next_caller_is_paused = false;
    return space->unread;
}

size_t layout_read(struct space *space, size_t most)
{
    mutex_assert_held(&space->lock);
    space->unread = true;
    uint64_t now = clock_now();
    if (awaits_throttle(space, now))
        return 0;
    if (space->frozen || !move_lock_try(space->process.mailbox, MOVE_LOCK_PAGER))
        return 0;

    inbox_collect(space);
    size_t count = 0;
    while (count < most && !awaits_throttle(space, now) && prepare_for_event(space) &&
           read_message(space, now))
        count++;
    move_lock_release(space->process.mailbox);
    return count;
}

bool layout_settle(struct space *space)
{
    mutex_assert_held(&space->lock);
    if (space->frozen || !uffd_is_settled(space->process.uffd))
        return false;
    remap_settle(space);
    if (!displaced_settle(space) || !inbox_settle(space))
        return false;
    space->process.mailbox->paused = false;
    space->has_paused_callers = space->next_caller_is_paused = false;
    space->late = NULL;
    return true;
}

void layout_note_waiting(struct space *space, uint64_t since)
{
    mutex_assert_held(&space->lock);
    uint64_t now = clock_now();
    if (now - since < STARVING_AFTER || space->frozen || uffd_is_settled(space->process.uffd))
        return;
    space->starving_until = now + STARVING_FOR;
    space->process.mailbox->starving = true;
    /* That has not helped, so the calls are inline. */
    if (now - since < THROTTLE_AFTER || now - space->throttled_at < THROTTLE_INTERVAL)
        return;
    space->throttled_at = now;
    message_signal_once(space->process.socket, MESSAGE_THROTTLE,
                        &space->process.mailbox->throttle_asked);
}

bool layout_forget_foreign(struct space *space, struct range range)
{
    mutex_assert_held(&space->lock);
    SCOPED_RANGE_SET foreign = range_set_on_heap();
    bool certain = true;
    for (struct range part; range_set_next(&space->ranges, &range, &part);) {
        if (space->process.pagemap >= 0)
            mappings_scan(space->process.pagemap, part, SCAN_FOREIGN, &foreign);
        else
            certain &= uffd_find_unregistered(space->process.uffd, part, &foreign);
    }

    /* A pending event may yet say where those ranges went. */
    certain = certain && (foreign.count == 0 || layout_settle(space));
    for (size_t i = 0; certain && i < foreign.count; i++) {
        on_unmap(space, foreign.items[i]);
        /* No event is pending, and none may ever come to settle this. */
        displaced_clear(space);
    }
    return certain;
}

/* The entries of the page map that were read last. */
struct entries {
    struct range range;
    uint64_t items[ENTRIES_AT_ONCE];
};

/* Of the first page of `rest`. Without a page map, INSTALL_DONE: it is the zero page now. */
static enum install_outcome look_for_marker(const struct space *space, struct range rest,
                                            struct entries *entries)
{
    if (space->process.pagemap < 0)
        return uffd_fill_if_empty(space->process.uffd, rest.start);
    if (rest.start >= entries->range.end) {
        entries->range = range_overlap(range_of_pages(rest.start, ENTRIES_AT_ONCE), rest);
        if (!markers_read(space->process.pagemap, rest.start,
                          (uint32_t)(range_bytes(entries->range) / PAGE_BYTES), entries->items))
            return INSTALL_GONE;
    }
    return markers_is_missing(entries->items[(rest.start - entries->range.start) / PAGE_BYTES])
               ? INSTALL_DISCARDED
               : INSTALL_PRESENT;
}

enum install_outcome layout_forget_unmarked(struct space *space, struct range range)
{
    mutex_assert_held(&space->lock);
    enum install_outcome outcome = INSTALL_DONE;
    struct entries entries;
    entries.range = (struct range){0};
    uint64_t address;
    for (struct page *page; (page = page_table_next(&space->pages.table, &range, &address));) {
        if (!page_state_is_away(page->state) || page->state == PAGE_LEAVING || inbox_has_page(page))
            continue;
        enum install_outcome found =
            look_for_marker(space, (struct range){address, range.end}, &entries);
        if (found == INSTALL_GONE)
            break;
        if (found == INSTALL_PRESENT)
            continue;
        /* A remap may have taken the marker along. */
        if (found == INSTALL_LATER ||
            (found != INSTALL_DONE && !uffd_is_settled(space->process.uffd)))
            return INSTALL_LATER;
        trace_add_range(space, EVENT_DISCARD, range_of_pages(address, 1), 0);
        page_set_forget(&space->pages, page);
        if (found == INSTALL_DONE)
            page_set_make_resident(&space->pages, address, page);
        outcome = INSTALL_DISCARDED;
    }
    return outcome;
}

void layout_clear(struct space *space)
{
    mutex_assert_held(&space->lock);
    trace_add_range(space, EVENT_DISCARD, ALL_ADDRESSES, 0);
    remap_settle(space);
    displaced_clear(space);
    inbox_clear(space);
    space_discard(space, &space->pages.table, ALL_ADDRESSES);
    space_reserve(space, 0);
    budget_claim_drop(&space->pager->budget, &space->claim);
    space->fault_count = 0;
    space->unread = space->has_paused_callers = false;
    space->late = NULL;
}
