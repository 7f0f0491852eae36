#include "pager/fault/mailbox_requests.h"

#include "base/clock.h"
#include "base/text.h"
#include "contract/message.h"
#include "pager/evict/arming.h"
#include "pager/fault/hints.h"
#include "pager/kernel/mappings.h"
#include "pager/kernel/uffd.h"
#include "pager/space/exit_watch.h"
#include "pager/space/layout_events.h"

#include <unistd.h>

bool mailbox_requests_is_doorbell(const struct space *space, uint64_t address)
{
    return address - space->process.agent_area - offsetof(struct agent_area, doorbells) <
           DOORBELLS * PAGE_BYTES;
}

static void cover_gap(struct space *space, struct range gap)
{
    if (!uffd_register(space->process.uffd, gap, true)) {
        log_line(LOG_INFO, "process %d keeps %llu bytes local that the kernel would not register",
                 space->process.pid, (unsigned long long)range_bytes(gap));
        return;
    }
    range_set_remove(&space->dontfork, gap);
    if (space->process.pagemap < 0) {
        range_set_add(&space->ranges, gap);
        return;
    }
    /* Another thread may have unmapped some of it before the registration, with no event. */
    mappings_scan(space->process.pagemap, gap, SCAN_REGISTERED, &space->ranges);
    space_adopt(space, gap);
}

static void cover(struct space *space, struct range range)
{
    for (struct range gap; range_set_next_gap(&space->ranges, &range, &gap);)
        cover_gap(space, gap);
}

/* No event tells how far a mapping has grown. The new part is like its first page. */
static void note_growth(struct space *space, struct range range)
{
    struct range first = range_of_pages(range.start, 1);
    if (!range_set_overlaps(&space->ranges, first))
        return;
    cover(space, range);
    if (range_set_overlaps(&space->dontfork, first))
        range_set_add(&space->dontfork, range);
}

/* The old agent's smaps has ended with it. In another namespace the thread has another number. */
static void meet_new_agent(struct process *process, pid_t thread)
{
    const char *name = SHORT_TEXT("task/%d/smaps", thread);
    close(process->smaps);
    process->agent_tid = thread;
    if ((process->smaps = mappings_open(process->pid, name)) < 0)
        process->smaps = mappings_open(process->pid, "smaps");
}

static bool perform(struct fetcher *fetcher, struct space *space, enum request_kind kind,
                    const struct request *request)
{
    /* The program can scribble on its mailbox, and the page table must survive that. */
    struct range range = whole_pages_of(request->range);
    switch (kind) {
    case REQUEST_CHARGE:
        arming_charge(space);
        break;
    case REQUEST_ARM:
        if (arming_is_possible(space))
            arming_begin(space, "it has too many mappings to note");
        break;
    case REQUEST_COVER:
    case REQUEST_REMAPPED:
        if (!layout_forget_foreign(space, range))
            return false;
        if (kind == REQUEST_COVER)
            cover(space, range);
        else
            note_growth(space, range);
        break;
    case REQUEST_DONTFORK:
        range_set_add(&space->dontfork, range);
        break;
    case REQUEST_DOFORK:
        range_set_remove(&space->dontfork, range);
        break;
    case REQUEST_PIN:
        /* The caller touches the pages afterwards, which brings back those that are away. */
        return arming_pin(space, range, PIN_NEEDED);
    case REQUEST_WAKE_AGENT:
        return message_signal(space->process.socket, MESSAGE_MIRROR) == 0 ||
               space->life != SPACE_ATTACHED;
    case REQUEST_NEW_AGENT:
    case REQUEST_CORE_SETUP:
        if (kind == REQUEST_NEW_AGENT)
            meet_new_agent(&space->process, (pid_t)request->range.start);
        if (exit_watch)
            exit_watch->alive(space, true);
        break;
    case REQUEST_SETTLE:
        space->process.mailbox->starving = clock_now() < space->starving_until;
        break;
    case REQUEST_FIND_TOUCHED: {
        uint64_t address;
        bool found = page_table_next(&space->pages.table, &range, &address) != NULL;
        space->process.mailbox->request.range.start = found ? address : request->range.end;
        break;
    }
    case REQUEST_TOUCH:
    case REQUEST_GIVE_UP:
    case REQUEST_PREFETCH:
    case REQUEST_EVICT:
    case REQUEST_KEEP:
    case REQUEST_RELEASE:
        return hints_follow(fetcher, space, kind, range);
    case REQUEST_REFENCE:
    case REQUEST_NONE:
        break;
    }
    return true;
}

bool mailbox_requests_answer(struct fetcher *fetcher, struct space *space)
{
    mutex_assert_held(&space->lock);
    struct request *request = &space->process.mailbox->request;
    enum request_kind kind = request->kind;
    if (kind == REQUEST_NONE)
        return true;

    /* An older event about the same addresses must not undo what this request records. */
    arming_advance(space);
    if (arming_is_under_way(space) || !layout_settle(space) ||
        !perform(fetcher, space, kind, request) || arming_is_under_way(space))
        return false;
    /* A range with nothing paged keeps its huge pages. */
    bool if_paged = kind == REQUEST_REFENCE || kind == REQUEST_REMAPPED;
    request->must_fence = space->phase == PHASE_ARMED && !space->eviction.given_up &&
                          (!if_paged || range_set_overlaps(&space->ranges, request->range));
    request->kind = REQUEST_NONE;
    return true;
}
