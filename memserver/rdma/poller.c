/* It polls the doors that have just rung, and hears of the others through their notifications. */
#include "rdma/poller.h"

#include "base/clock.h"
#include "base/idle.h"
#include "base/units.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define POLL_AFTER_BELL MILLISECOND

enum {
    COMPLETIONS_PER_TURN = 8,
    EVENTS_PER_WAIT = 64,
};

static struct {
    bool has_started;
    int watcher;
    int alarm; /* Rings for `leaving`. */
    LIST_HEAD(, door) polled;
    pthread_mutex_t lock; /* Over `leaving`. No other is taken under it. */
    SLIST_HEAD(, door) leaving;
} porter = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void report_failure(struct door *door)
{
    door->take(door, &(struct ibv_wc){.status = IBV_WC_GENERAL_ERR});
}

/* One turn, so that no door keeps the porter from the others. True if it had work. */
static bool attend(struct door *door)
{
    struct ibv_wc completions[COMPLETIONS_PER_TURN];
    int count = ibv_poll_cq(door->completions, COMPLETIONS_PER_TURN, completions);
    if (count < 0)
        report_failure(door);
    if (count > 0)
        door->rung_at = clock_now();
    for (int i = 0; i < count; i++)
        door->take(door, &completions[i]);
    return count > 0;
}

static void set_polled(struct door *door, bool is_polled)
{
    if (is_polled && !door->is_polled)
        LIST_INSERT_HEAD(&porter.polled, door, polled);
    else if (!is_polled && door->is_polled)
        LIST_REMOVE(door, polled);
    door->is_polled = is_polled;
}

/* Doors that have been quiet for `patience` go back to notifications. True if any had work. */
static bool make_round(uint64_t patience)
{
    bool worked = false;
    uint64_t now = clock_now();
    for (struct door *door = LIST_FIRST(&porter.polled), *next; door; door = next) {
        next = LIST_NEXT(door, polled);
        bool is_quiet = now - door->rung_at >= patience;
        if (is_quiet && ibv_req_notify_cq(door->completions, 0) != 0)
            report_failure(door);
        /* After the request, since what completed before it raises no notification. */
        if (attend(door))
            worked = true;
        else if (is_quiet)
            set_polled(door, false);
    }
    return worked;
}

static void see_off_leaving(void)
{
    eventfd_t rings;
    eventfd_read(porter.alarm, &rings);
    pthread_mutex_lock(&porter.lock);
    struct door *door = SLIST_FIRST(&porter.leaving);
    SLIST_INIT(&porter.leaving);
    pthread_mutex_unlock(&porter.lock);
    for (struct door *next; door; door = next) {
        next = SLIST_NEXT(door, leaving);
        epoll_ctl(porter.watcher, EPOLL_CTL_DEL, door->notifications->fd, NULL);
        set_polled(door, false);
        door->dismissed(door);
    }
}

static void take_notifications(int wait_ms)
{
    struct epoll_event events[EVENTS_PER_WAIT];
    int count = epoll_wait(porter.watcher, events, EVENTS_PER_WAIT, wait_ms);
    bool some_leave = false;
    for (int i = 0; i < count; i++) {
        struct door *door = events[i].data.ptr;
        struct ibv_cq *queue;
        void *context;
        if (!door) {
            some_leave = true;
        } else if (ibv_get_cq_event(door->notifications, &queue, &context) == 0) {
            ibv_ack_cq_events(queue, 1);
            door->rung_at = clock_now();
            set_polled(door, true);
        }
    }
    /* Last, because the events may name those doors. */
    if (some_leave)
        see_off_leaving();
}

static void *run_porter(void *unused)
{
    struct idle idle = {0};
    idle_prefer_short_turns();
    for (;;) {
        bool worked = make_round(POLL_AFTER_BELL);
        bool polls = worked || idle_keep_polling(&idle);
        if (!polls)
            worked = make_round(0);
        if (worked)
            idle_note_work(&idle);
        take_notifications(polls || worked ? 0 : -1);
    }
    return unused;
}

bool porter_start(void)
{
    if (porter.has_started)
        return true;
    porter.watcher = epoll_create1(EPOLL_CLOEXEC);
    porter.alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct epoll_event readable = {.events = EPOLLIN};
    pthread_t thread;
    if (epoll_ctl(porter.watcher, EPOLL_CTL_ADD, porter.alarm, &readable) != 0 ||
        pthread_create(&thread, NULL, run_porter, NULL) != 0) {
        close(porter.watcher);
        close(porter.alarm);
        return false;
    }
    pthread_setname_np(thread, "farpage-porter");
    pthread_detach(thread);
    porter.has_started = true;
    return true;
}

bool porter_watch(struct door *door)
{
    struct epoll_event readable = {.events = EPOLLIN, .data.ptr = door};
    return epoll_ctl(porter.watcher, EPOLL_CTL_ADD, door->notifications->fd, &readable) == 0;
}

void porter_dismiss(struct door *door)
{
    pthread_mutex_lock(&porter.lock);
    SLIST_INSERT_HEAD(&porter.leaving, door, leaving);
    pthread_mutex_unlock(&porter.lock);
    eventfd_write(porter.alarm, 1);
}
