/* It polls the queues that have just had work, and waits for notifications from the others. */
#include "rdma/poller.h"

#include "base/clock.h"
#include "base/idle.h"
#include "base/mutex.h"
#include "base/thread.h"
#include "base/units.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define POLL_AFTER_DOORBELL MILLISECOND

enum {
    COMPLETIONS_PER_TURN = 8,
    EVENTS_PER_WAIT = 64,
};

static struct {
    bool has_started;
    int watcher;
    int alarm; /* Signalled for `leaving`. */
    LIST_HEAD(, polled_queue) polled;
    struct mutex lock; /* Over `leaving`. */
    SLIST_HEAD(, polled_queue) leaving;
} poller;

static void report_failure(struct polled_queue *queue)
{
    queue->take(queue, &(struct ibv_wc){.status = IBV_WC_GENERAL_ERR});
}

/* One turn, so that no polled queue keeps the poller from the others. True if it had work. */
static bool serve_queue(struct polled_queue *queue)
{
    struct ibv_wc completions[COMPLETIONS_PER_TURN];
    int count = ibv_poll_cq(queue->completions, COMPLETIONS_PER_TURN, completions);
    if (count < 0)
        report_failure(queue);
    if (count > 0)
        queue->last_request_at = clock_now();
    for (int i = 0; i < count; i++)
        queue->take(queue, &completions[i]);
    return count > 0;
}

static void set_polled(struct polled_queue *queue, bool is_polled)
{
    if (is_polled && !queue->is_polled)
        LIST_INSERT_HEAD(&poller.polled, queue, polled);
    else if (!is_polled && queue->is_polled)
        LIST_REMOVE(queue, polled);
    queue->is_polled = is_polled;
}

/* Queues that have been quiet for `patience` go back to notifications. True if any had work. */
static bool make_round(uint64_t patience)
{
    bool worked = false;
    uint64_t now = clock_now();
    for (struct polled_queue *queue = LIST_FIRST(&poller.polled), *next; queue; queue = next) {
        next = LIST_NEXT(queue, polled);
        bool is_quiet = now - queue->last_request_at >= patience;
        if (is_quiet && ibv_req_notify_cq(queue->completions, 0) != 0)
            report_failure(queue);
        /* After the request, since what completed before it raises no notification. */
        if (serve_queue(queue))
            worked = true;
        else if (is_quiet)
            set_polled(queue, false);
    }
    return worked;
}

static void see_off_leaving(void)
{
    eventfd_t signals;
    eventfd_read(poller.alarm, &signals);
    mutex_lock(&poller.lock);
    struct polled_queue *queue = SLIST_FIRST(&poller.leaving);
    SLIST_INIT(&poller.leaving);
    mutex_unlock(&poller.lock);
    for (struct polled_queue *next; queue; queue = next) {
        next = SLIST_NEXT(queue, leaving);
        epoll_ctl(poller.watcher, EPOLL_CTL_DEL, queue->notifications->fd, NULL);
        set_polled(queue, false);
        queue->dismissed(queue);
    }
}

static void take_notifications(int wait_ms)
{
    struct epoll_event events[EVENTS_PER_WAIT];
    int count = epoll_wait(poller.watcher, events, EVENTS_PER_WAIT, wait_ms);
    bool some_leave = false;
    for (int i = 0; i < count; i++) {
        struct polled_queue *queue = events[i].data.ptr;
        struct ibv_cq *completions;
        void *context;
        if (!queue) {
            some_leave = true;
        } else if (ibv_get_cq_event(queue->notifications, &completions, &context) == 0) {
            ibv_ack_cq_events(completions, 1);
            queue->last_request_at = clock_now();
            set_polled(queue, true);
        }
    }
    /* Last, because the events may name those polled queues. */
    if (some_leave)
        see_off_leaving();
}

static void *run_poller(void *unused)
{
    struct idle idle = {0};
    idle_prefer_short_turns();
    for (;;) {
        bool worked = make_round(POLL_AFTER_DOORBELL);
        bool polls = worked || idle_keep_polling(&idle);
        if (!polls)
            worked = make_round(0);
        if (worked)
            idle_note_work(&idle);
        take_notifications(polls || worked ? 0 : -1);
    }
    return unused;
}

bool poller_start(void)
{
    if (poller.has_started)
        return true;
    poller.watcher = epoll_create1(EPOLL_CLOEXEC);
    poller.alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct epoll_event readable = {.events = EPOLLIN};
    if (epoll_ctl(poller.watcher, EPOLL_CTL_ADD, poller.alarm, &readable) != 0 ||
        thread_start(NULL, "farpage-poller", run_poller, NULL) < 0) {
        close(poller.watcher);
        close(poller.alarm);
        return false;
    }
    poller.has_started = true;
    return true;
}

bool poller_watch(struct polled_queue *queue)
{
    struct epoll_event readable = {.events = EPOLLIN, .data.ptr = queue};
    return epoll_ctl(poller.watcher, EPOLL_CTL_ADD, queue->notifications->fd, &readable) == 0;
}

void poller_dismiss(struct polled_queue *queue)
{
    mutex_lock(&poller.lock);
    SLIST_INSERT_HEAD(&poller.leaving, queue, leaving);
    mutex_unlock(&poller.lock);
    eventfd_write(poller.alarm, 1);
}
