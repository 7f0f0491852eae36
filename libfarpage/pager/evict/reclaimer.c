#include "pager/evict/reclaimer.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/stop.h"
#include "base/thread.h"
#include "contract/message.h"
#include "contract/procfs.h"
#include "pager/evict/arming.h"
#include "pager/evict/eviction.h"
#include "pager/evict/store_budget.h"
#include "pager/evict/writeback.h"
#include "pager/kernel/threads.h"
#include "pager/kernel/wakeup.h"
#include "pager/policy/budget_split.h"
#include "pager/space/exit_watch.h"
#include "pager/space/layout_events.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    EVENTS_AT_ONCE = 64,
    BUSY_TICK_MS = 2,
    IDLE_TICK_MS = 250,
};

#define STALL_AFTER (200 * MILLISECOND)
#define ORPHAN_PATIENCE (2 * SECOND)
#define HEADROOM_INTERVAL (10 * MILLISECOND)
#define VALIDATION_INTERVAL (50 * MILLISECOND)

struct reclaimer {
    struct pager *pager;
    struct writer *writer;
    pthread_t thread;
    bool started;
    struct wakeup wakeup;
    _Atomic bool idle;
    bool reclaiming;
    bool warned_of_overdraft;
    uint64_t headroom_measured_at;
};

/* What one look over all spaces found. Only this thread frees spaces, so the pointers last. */
struct summary {
    uint64_t now;
    bool progressed;
    bool waiting; /* For something that sends no message. */
    bool awaits_frames;
    int64_t stuck;
    int64_t kept;
    int64_t leaving;
    int64_t present; /* In armed processes, and not shared with a parent. */
    struct page_out_choice choice;
    struct space *largest_unarmed;
    int64_t unarmed;
};

int reclaimer_open(struct pager *pager, struct reclaimer **opened, struct error *error)
{
    struct reclaimer *reclaimer = must_have(calloc(1, sizeof *reclaimer));
    reclaimer->pager = pager;
    int status = wakeup_open(&reclaimer->wakeup, error);
    if (status == 0)
        status = writer_open(pager->store, &reclaimer->writer, error);
    if (status < 0)
        reclaimer_close(reclaimer);
    else
        *opened = reclaimer;
    return status;
}

void reclaimer_close(struct reclaimer *reclaimer)
{
    reclaimer_wake(reclaimer);
    if (reclaimer->started)
        pthread_join(reclaimer->thread, NULL);
    if (reclaimer->writer)
        writer_close(reclaimer->writer);
    wakeup_close(&reclaimer->wakeup);
    free(reclaimer);
}

uint64_t reclaimer_footprint(const struct reclaimer *reclaimer)
{
    return writer_footprint(reclaimer->writer);
}

void reclaimer_watch(struct reclaimer *reclaimer, struct space *space)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = space};
    if (epoll_ctl(reclaimer->wakeup.epoll, EPOLL_CTL_ADD, space->process.socket, &event) != 0)
        stop_job("cannot watch an agent: %s", strerror(errno));
    reclaimer_wake(reclaimer);
}

void reclaimer_wake(struct reclaimer *reclaimer)
{
    wakeup_send(&reclaimer->wakeup);
}

/* A job that fits is left alone right up to its budget. */
static bool is_short(const struct pager *pager, bool reclaiming, int64_t on_its_way)
{
    int64_t room = budget_room(&pager->budget) + on_its_way;
    if (!pager->budget.paging)
        return room < 0;
    return page_out_eviction_is_due(room, free_reserve_for((uint64_t)pager->budget.limit),
                                    pager->order_pages, reclaiming);
}

void reclaimer_wake_if_short(struct reclaimer *reclaimer)
{
    if (reclaimer->idle && is_short(reclaimer->pager, false, 0) &&
        atomic_exchange(&reclaimer->idle, false))
        reclaimer_wake(reclaimer);
}

/* A message is only a hint to look at the mailbox. */
static void hear_agents(struct reclaimer *reclaimer)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(reclaimer->wakeup.epoll, events, EVENTS_AT_ONCE, 0);
    for (int i = 0; i < count; i++) {
        struct space *space = events[i].data.ptr;
        struct message message;
        if (!space) {
            wakeup_clear(&reclaimer->wakeup);
        } else if (message_receive(space->process.socket, &message, NULL) < 0) {
            epoll_ctl(reclaimer->wakeup.epoll, EPOLL_CTL_DEL, space->process.socket, NULL);
            space->life = SPACE_ORPHANED;
            space->orphan_check_at = clock_now() + ORPHAN_PATIENCE;
            if (space->process.mailbox->move_lock == MOVE_LOCK_AGENT)
                move_lock_release(space->process.mailbox);
        }
    }
}

/* Without its agent, a process would read zeros if the pager died. */
static void check_orphan(struct space *space)
{
    space->orphan_check_at = UINT64_MAX;
    int process = procfs_open(space->process.pid);
    int smaps = mappings_open(space->process.pid, "smaps");
    SCOPED_MAPPINGS mappings;
    mappings_read(smaps, &mappings);
    /* Otherwise it is a vfork child that has outlived the process, or its exec. */
    uint64_t agent_area = space->process.agent_area;
    if (mappings_find(&mappings, agent_area).range.start == agent_area &&
        procfs_has_line(process, "status", PROCFS_FILTERED))
        stop_job("a seccomp filter has killed farpage's thread in process %d", space->process.pid);
    close(smaps);
    close(process);
}

static bool is_stopped(const struct space *space)
{
    if (space->life != SPACE_ATTACHED)
        return false;
    char state = process_stat(space->process.pid).state;
    return state == 'T' || state == 't';
}

/* The pager never waits for an agent: one that is stopped has its pages set aside as stuck. */
static void judge_agent(struct space *space, struct summary *summary)
{
    struct eviction *eviction = &space->eviction;
    bool blocked =
        space->life != SPACE_ATTACHED || space->frozen ||
        (eviction->kind != ORDER_NONE && space->process.mailbox->order.kind != ORDER_NONE);
    if (!blocked)
        eviction->blocked_since = 0;
    else if (eviction->blocked_since == 0)
        eviction->blocked_since = summary->now;
    eviction->stalled = blocked && summary->now - eviction->blocked_since > STALL_AFTER;
    eviction->stopped = eviction->stalled && is_stopped(space);

    if (eviction->stalled || eviction->given_up ||
        (space->phase == PHASE_UNARMED && !blocked && !arming_is_possible(space))) {
        summary->stuck += (int64_t)space_charged(space) + space->reserved + space->inbox.charge;
        summary->waiting |= eviction->unsent && space->life == SPACE_ATTACHED;
        return;
    }
    /* Pages that await their second try are not stuck yet. */
    bool trying = eviction->kind != ORDER_MOVE && !eviction->staged;
    int64_t kept = (int64_t)space->pages.counts[PAGE_KEPT] - (trying ? eviction->count : 0);
    summary->kept += kept > 0 ? kept : 0;
    summary->leaving += eviction->count + (space->phase == PHASE_LISTING ? space->reserved : 0);
    summary->waiting |= space->life == SPACE_ORPHANED || arming_is_under_way(space) ||
                        ((space->unfenced.count > 0 || space->hint.evicting) && !blocked);
}

static void find_candidates(struct space *space, struct summary *summary)
{
    page_out_consider_writeback(&summary->choice, &space->pages);
    if (space->life == SPACE_ATTACHED && !space->frozen && arming_is_possible(space) &&
        space->reserved > summary->unarmed) {
        summary->unarmed = space->reserved;
        summary->largest_unarmed = space;
    }
    if (!eviction_can_order(space, summary->now) || eviction_prepare(space))
        return;
    if (space->hint.evicting) {
        space->hint.evicting = eviction_start_within(space, &space->hint.rest);
        if (space->hint.evicting)
            return;
        summary->progressed = true;
    }
    page_out_consider_eviction(&summary->choice, &space->pages,
                               eviction_has_retries(space, summary->now));
}

/* False once the space has gone. */
static bool maintain(struct space *space, struct summary *summary)
{
    /* Closing the last descriptor any sooner would hand zeros to a thread that is still dying. */
    if (space->life == SPACE_ORPHANED && space_memory_has_gone(space))
        space->life = SPACE_GONE;
    if (space->life == SPACE_ORPHANED && summary->now >= space->orphan_check_at)
        check_orphan(space);
    if (space->life == SPACE_GONE) {
        if (exit_watch && !exit_watch->may_free(space))
            return true;
        layout_clear(space);
        return false;
    }
    if (space->life != SPACE_UNBORN) {
        bool was_arming = arming_is_under_way(space);
        arming_trim(space);
        arming_advance(space);
        summary->progressed |= was_arming && !arming_is_under_way(space);
        summary->progressed |= eviction_collect(space, COPY_UNLOCKED);
        summary->awaits_frames |= eviction_awaits_frames(space);
        eviction_remind(space);
        summary->waiting |= inbox_maintain(space, summary->now);
        space_provision(space); /* Or a fault would have to replace what those used. */
    }
    if (exit_watch && space->life == SPACE_ATTACHED)
        exit_watch->alive(space, false);
    if (space->phase == PHASE_ARMED && space->charge > space->inherited)
        summary->present += space->charge - space->inherited;
    find_candidates(space, summary);
    judge_agent(space, summary);
    space_expire_claim(space, summary->now);
#ifdef FARPAGE_VALIDATE
    /* The pause grows with the time that it takes, or a large table would leave none for work. */
    if (summary->now >= space->validate_at) {
        uint64_t start = clock_now();
        space_validate(space);
        space->validate_at = start + VALIDATION_INTERVAL + 20 * (clock_now() - start);
    }
#endif
    return true;
}

static struct summary maintain_all(struct reclaimer *reclaimer)
{
    struct pager *pager = reclaimer->pager;
    struct summary summary = {.now = clock_now()};

    mutex_lock(&pager->spaces_lock);
    for (struct space *space = LIST_FIRST(&pager->spaces), *next; space; space = next) {
        next = LIST_NEXT(space, link);
        space_lock(space);
        bool alive = maintain(space, &summary);
        space_unlock(space);
        if (!alive) {
            LIST_REMOVE(space, link);
            space_release(space);
            handlers_wake(pager);
        }
    }
    mutex_unlock(&pager->spaces_lock);
    pager->budget.stuck = summary.stuck + summary.kept;
    if (summary.present + pager->budget.store > pager->budget.peak_present)
        pager->budget.peak_present = summary.present + pager->budget.store;
    return summary;
}

static void warn_of_overdraft(struct reclaimer *reclaimer, const struct summary *summary)
{
    const struct budget *budget = &reclaimer->pager->budget;
    if (reclaimer->warned_of_overdraft || summary->kept < budget->limit / 2 ||
        budget_strict_room(budget) >= 0 || budget_room(budget) == budget_strict_room(budget))
        return;
    reclaimer->warned_of_overdraft = true;
    log_line(LOG_WARN,
             "the job overdraws its budget of %s, because %s of its pages are locked, pinned or "
             "read-only and cannot leave",
             SIZE_TEXT((uint64_t)budget->limit * PAGE_BYTES),
             SIZE_TEXT((uint64_t)summary->kept * PAGE_BYTES));
}

/* Unarmed processes are charged for more than they use, so they come first. */
static bool make_room(struct reclaimer *reclaimer, const struct summary *summary)
{
    struct pager *pager = reclaimer->pager;
    reclaimer->reclaiming = is_short(pager, reclaimer->reclaiming, summary->leaving);
    struct space *space =
        summary->largest_unarmed ? summary->largest_unarmed : summary->choice.to_evict;
    /* A new order could take the frames for which an older one, and faults on its pages, wait. */
    if (!reclaimer->reclaiming || !space || (summary->awaits_frames && !summary->largest_unarmed))
        return false;

    space_lock(space);
    if (!space->frozen && arming_is_possible(space))
        arming_begin(space, ARMED_FOR_BUDGET);
    else if (eviction_can_order(space, summary->now) && !eviction_prepare(space))
        eviction_start(space);
    space_unlock(space);
    return true;
}

static bool write_back(struct reclaimer *reclaimer, const struct summary *summary)
{
    struct pager *pager = reclaimer->pager;
    struct space *space = summary->choice.to_write_back;
    if (!space || !page_out_writeback_is_due(budget_room(&pager->budget), pager->frames.free_count,
                                             pager->order_pages))
        return false;
    writeback_batch(reclaimer->writer, space);
    return true;
}

static void follow_headroom(struct reclaimer *reclaimer, uint64_t now)
{
    struct pager *pager = reclaimer->pager;
    if (!pager->headroom || now - reclaimer->headroom_measured_at < HEADROOM_INTERVAL)
        return;
    reclaimer->headroom_measured_at = now;
    budget_adapt(&pager->budget, headroom_measure(pager->headroom));
}

static void rest(struct reclaimer *reclaimer, const struct summary *summary)
{
    /* While an order is out, its DONE is the next thing worth waking for. */
    reclaimer->idle = !reclaimer->reclaiming;
    if (!reclaimer->reclaiming && is_short(reclaimer->pager, false, summary->leaving))
        return;
    if (summary->leaving > 0)
        reclaimer->idle = false;
    bool busy = reclaimer->reclaiming || summary->waiting || summary->leaving > 0;
    writer_wait(reclaimer->writer, reclaimer->wakeup.epoll, busy ? BUSY_TICK_MS : IDLE_TICK_MS);
    reclaimer->idle = false;
}

static void *run(void *argument)
{
    struct reclaimer *reclaimer = argument;
    while (!reclaimer->pager->closing) {
        hear_agents(reclaimer);
        struct summary summary = maintain_all(reclaimer);
        follow_headroom(reclaimer, summary.now);
        pager_share_budget(reclaimer->pager);
        pager_follow_limits(reclaimer->pager);
        warn_of_overdraft(reclaimer, &summary);

        bool worked = make_room(reclaimer, &summary);
        if (summary.progressed)
            handlers_wake_waiting(reclaimer->pager);
        worked |= write_back(reclaimer, &summary);

        struct error error;
        int status = writer_maintain(reclaimer->writer, &error);
        if (status < 0)
            stop_job("%s", error.text);
        if (!worked && status == 0)
            rest(reclaimer, &summary);
    }
    return NULL;
}

void reclaimer_start(struct reclaimer *reclaimer)
{
    int status = thread_start(&reclaimer->thread, "farpage-reclaim", run, reclaimer);
    if (status < 0)
        stop_job("cannot start the reclaimer: %s", strerror(-status));
    reclaimer->started = true;
}
