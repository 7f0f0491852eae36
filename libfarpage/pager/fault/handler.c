#include "pager/fault/handler.h"

#include "base/clock.h"
#include "base/idle.h"
#include "base/mutex.h"
#include "base/stop.h"
#include "base/thread.h"
#include "pager/evict/reclaimer.h"
#include "pager/fault/faults.h"
#include "pager/kernel/threads.h"
#include "pager/space/layout_events.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

enum {
    EVENTS_AT_ONCE = 16,
    BACKLOG_FOR_HELP = 8,
    LONGEST_RETRY_MS = 50
};

struct watch {
    struct space *space;
    bool as_guest;
    TAILQ_ENTRY(watch) link;
};

struct handler {
    struct pager *pager;
    pthread_t thread;
    bool started;
    struct handler_wakeup *wakeup;
    struct mutex lock;
    TAILQ_HEAD(, watch) watches; /* In the order of their turns. Others may add to it. */
    struct watch *spare_watch;   /* So that answering a call for help allocates nothing. */
    uint32_t guest_count;
    _Atomic uint64_t invited_to;      /* The id of the space that last asked for help. */
    struct space *_Atomic invitation; /* That space, with a reference, until it is accepted. */
    bool has_unfinished;
    struct idle idle;
    struct fetcher fetcher;
    struct counters counters;
};

static void wake(struct handler *handler)
{
    wakeup_send(&handler->wakeup->wakeup);
}

int handler_open(struct pager *pager, uint32_t index, struct handler **opened, struct error *error)
{
    struct handler *handler = must_have(calloc(1, sizeof *handler));
    handler->pager = pager;
    handler->wakeup = &pager->handler_wakeups[index];
    handler->fetcher =
        (struct fetcher){.pager = pager, .index = index, .counters = &handler->counters};
    handler->spare_watch = must_have(malloc(sizeof *handler->spare_watch));
    /* A server's thread may be on this machine, and then takes the waker's core for a free one. */
    if (store_server_count(pager->store) == 0)
        waker_open(&handler->fetcher.waker);
    placer_open(&handler->fetcher.placer);
    TAILQ_INIT(&handler->watches);
    mutex_init(&handler->lock, RANK_FAULT_HANDLER);

    int status = wakeup_open(&handler->wakeup->wakeup, error);
    if (status == 0)
        status = fetcher_open(&handler->fetcher, error);
    if (status < 0)
        handler_close(handler);
    else
        *opened = handler;
    return status;
}

void handler_watch(struct handler *handler, struct space *space, bool as_guest)
{
    /* Edge-triggered, because a frozen space's descriptor must be left unread. */
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.ptr = space};
    SCOPED_MUTEX(&handler->lock);
    if (epoll_ctl(handler->wakeup->wakeup.epoll, EPOLL_CTL_ADD, space->process.uffd, &event) == 0) {
        struct watch *watch = as_guest ? handler->spare_watch : NULL;
        if (watch)
            handler->spare_watch = NULL;
        else
            watch = must_have(malloc(sizeof *watch));
        *watch = (struct watch){.space = space, .as_guest = as_guest};
        space_retain(space);
        TAILQ_INSERT_HEAD(&handler->watches, watch, link);
        if (as_guest)
            handler->guest_count++;
    } else if (!as_guest) {
        stop_job("cannot watch a userfaultfd: %s", strerror(errno));
    }
}

static void remove_watch(struct handler *handler, struct watch *watch)
{
    epoll_ctl(handler->wakeup->wakeup.epoll, EPOLL_CTL_DEL, watch->space->process.uffd, NULL);
    TAILQ_REMOVE(&handler->watches, watch, link);
    handler->guest_count -= watch->as_guest;
    space_release(watch->space);
    if (handler->spare_watch)
        free(watch);
    else
        handler->spare_watch = watch;
}

/* The space itself is handed over, because looking it up would take the job's lock. */
static void invite_help(struct handler *handler, struct space *space)
{
    struct pager *pager = handler->pager;
    uint32_t next = (handler->fetcher.index + 1) % pager->handler_count;
    struct handler *guest = pager->handlers[next];
    if (next == space->id % pager->handler_count || guest->invited_to == space->id)
        return;
    guest->invited_to = space->id;
    space_retain(space);
    struct space *superseded = atomic_exchange(&guest->invitation, space);
    if (superseded)
        space_release(superseded);
    wake(guest);
}

static void accept_invitation(struct handler *handler)
{
    struct space *space = atomic_exchange(&handler->invitation, NULL);
    if (space) {
        handler_watch(handler, space, true);
        space_release(space);
    }
}

/* Returns whether it got anything done. `*unfinished` is set if it must be called again. */
static bool serve(struct handler *handler, struct space *space, bool *unfinished)
{
    size_t done = 0;
    space_lock(space);
    if (space->life != SPACE_GONE) {
        if (space->unread)
            done = layout_read(space, FAULTS_READ_AT_ONCE);
        if (done >= BACKLOG_FOR_HELP)
            invite_help(handler, space);
        done += faults_serve(&handler->fetcher, space);
        if (space->late)
            layout_settle(space);
    }
    *unfinished |=
        space->unread || space->fault_count > 0 || space_is_unsettled(space) || space->late;
    space_unlock(space);
    return done > 0;
}

/* Mostly there is one fault, so it is sent on its way before asking whether there are more. */
static bool serve_first(struct handler *handler, struct space *space)
{
    size_t done = 0;
    space_lock(space);
    if (space->life != SPACE_GONE)
        done = layout_read(space, 1) + faults_serve(&handler->fetcher, space);
    pid_t faulter = space->last_faulter;
    space_unlock(space);
    if (idle_wants_requesters_cpu(&handler->idle))
        idle_join_cpu(&handler->idle, thread_cpu(space->process.pid, faulter));
    return fetcher_advance(&handler->fetcher) || done > 0;
}

static void note_unread(struct space *space)
{
    space_lock(space);
    space->unread = true;
    space_unlock(space);
}

/*
 * Goes over all its spaces, and lets go of those that have gone or no longer need a guest. The
 * first that is served may take every free fetch, so it comes last the next time.
 */
static bool revisit(struct handler *handler, bool leaving)
{
    bool worked = false;
    struct watch *first_served = NULL;
    handler->has_unfinished = false;
    SCOPED_MUTEX(&handler->lock);
    for (struct watch *watch = TAILQ_FIRST(&handler->watches), *next; watch; watch = next) {
        next = TAILQ_NEXT(watch, link);
        bool unfinished = false;
        bool served = serve(handler, watch->space, &unfinished);
        worked |= served;
        handler->has_unfinished |= unfinished;
        if (watch->space->life == SPACE_GONE || (leaving && watch->as_guest && !unfinished))
            remove_watch(handler, watch);
        else if (served && !first_served)
            first_served = watch;
    }
    if (first_served) {
        TAILQ_REMOVE(&handler->watches, first_served, link);
        TAILQ_INSERT_TAIL(&handler->watches, first_served, link);
    }
    return worked;
}

static bool work(struct handler *handler)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(handler->wakeup->wakeup.epoll, events, EVENTS_AT_ONCE, 0);
    bool must_revisit = handler->has_unfinished;
    bool worked = false;
    for (int i = 0; i < count; i++) {
        if (events[i].data.ptr && must_revisit) {
            note_unread(events[i].data.ptr); /* It must not pass those that wait. */
        } else if (events[i].data.ptr) {
            worked |= serve_first(handler, events[i].data.ptr);
            worked |= serve(handler, events[i].data.ptr, &handler->has_unfinished);
        } else {
            wakeup_clear(&handler->wakeup->wakeup);
            accept_invitation(handler);
            must_revisit = true;
        }
    }
    if (must_revisit)
        worked |= revisit(handler, false);
    worked |= fetcher_advance(&handler->fetcher);
    if (worked || handler->has_unfinished)
        reclaimer_wake_if_short(handler->pager->reclaimer);
    return worked;
}

static void rest(struct handler *handler)
{
    /* Either this last look sees the room that the reclaimer made, or the reclaimer sees this. */
    handler->wakeup->is_wanted = handler->has_unfinished;
    handler->invited_to = 0;
    if ((handler->has_unfinished || handler->guest_count > 0) && revisit(handler, true))
        return;

    waker_rest(&handler->fetcher.waker);
    /* Nothing announces that a layout has settled, so that is retried on a timer. */
    uint64_t idle_ms = (clock_now() - handler->idle.last_work) / MILLISECOND;
    int timeout = (int)min_u64(1 + idle_ms / 4, LONGEST_RETRY_MS);
    reader_wait(handler->fetcher.reader, handler->wakeup->wakeup.epoll,
                handler->has_unfinished || handler->fetcher.waiting ? timeout : -1);
    handler->wakeup->is_wanted = false;
}

static void *run(void *argument)
{
    struct handler *handler = argument;
    idle_prefer_short_turns();
    while (!handler->pager->closing) {
        bool worked = work(handler);
        waker_maintain(&handler->fetcher.waker);
        handler->idle.awaits_disk = reader_awaits_disk(handler->fetcher.reader);
        handler->idle.is_ahead = handler->fetcher.has_posted && handler->fetcher.singles_out == 0;
        if (worked)
            idle_note_work(&handler->idle);
        else if (!idle_keep_polling(&handler->idle) && !handler->pager->closing)
            rest(handler);
    }
    return NULL;
}

void handler_start(struct handler *handler)
{
    int status = thread_start(&handler->thread, "farpage-fault", run, handler);
    if (status < 0)
        stop_job("cannot start a fault handler: %s", strerror(-status));
    handler->started = true;
}

void handler_join(struct handler *handler)
{
    wake(handler);
    if (handler->started)
        pthread_join(handler->thread, NULL);
}

void handler_close(struct handler *handler)
{
    for (struct watch *watch = TAILQ_FIRST(&handler->watches), *next; watch; watch = next) {
        next = TAILQ_NEXT(watch, link);
        remove_watch(handler, watch);
    }
    if (handler->invitation)
        space_release(handler->invitation);
    waker_close(&handler->fetcher.waker);
    free(handler->fetcher.placer.known);
    fetcher_close(&handler->fetcher);
    wakeup_close(&handler->wakeup->wakeup);
    free(handler->spare_watch);
    free(handler);
}

struct fetcher *handler_fetcher(struct handler *handler)
{
    return &handler->fetcher;
}
