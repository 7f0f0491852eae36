#include "pager/fault/waker.h"

#include "base/clock.h"
#include "base/idle.h"
#include "base/thread.h"
#include "pager/kernel/threads.h"

enum {
    FAULTS_TO_START = 16
};

#define REPEAT_AFTER (10 * MICROSECOND)
#define PLACE_INTERVAL MILLISECOND

static void poll_once(struct waker *waker)
{
    if (!waker->has_polled)
        waker->has_polled = true;
    uint64_t address = waker->address;
    if (address == 0) {
        __builtin_ia32_pause();
        return;
    }
    /* If it was kept waiting, these may be another fault's by now. A needless waking is harmless.
     */
    int uffd = waker->uffd;
    uffd_wake(uffd, range_of_pages(address, 1));
    if (uffd == waker->uffd)
        atomic_compare_exchange_strong(&waker->address, &address, 0);
}

static void *run(void *argument)
{
    struct waker *waker = argument;
    /* It lives on if that is refused, because the handler goes on placing it. */
    bool may_poll = idle_take_only_spare_time();
    while (!waker->is_closing) {
        while (may_poll && waker->is_wanted)
            poll_once(waker);
        sem_wait(&waker->calls);
    }
    return NULL;
}

void waker_open(struct waker *waker)
{
    waker->cpu = -1;
    if (sched_getaffinity(0, sizeof waker->cpus, &waker->cpus) == 0 &&
        CPU_COUNT(&waker->cpus) > 1 && sem_init(&waker->calls, 0, 0) == 0)
        waker->state = WAKER_UNSTARTED;
}

/* After this no thread waits for the waker. */
static void make_sure(struct waker *waker)
{
    if (!waker->asked_for)
        return;
    uint64_t address = atomic_exchange(&waker->address, 0);
    if (address != 0)
        uffd_wake(waker->asked_for->process.uffd, range_of_pages(address, 1));
    space_release(waker->asked_for);
    waker->asked_for = NULL;
}

void waker_close(struct waker *waker)
{
    waker_rest(waker);
    if (waker->state != WAKER_STARTED)
        return;
    waker->is_closing = true;
    pthread_setaffinity_np(waker->thread, sizeof waker->cpus, &waker->cpus);
    sem_post(&waker->calls);
    pthread_join(waker->thread, NULL);
}

void waker_note_fault(struct waker *waker, const struct space *space, const struct fault *fault)
{
    if (fault->thread != waker->faulter || space->id != waker->space_id)
        waker->faults_in_a_row = 0;
    else if (waker->faults_in_a_row < FAULTS_TO_START && fault->address != waker->fault_address)
        waker->faults_in_a_row++;
    waker->process = space->process.pid;
    waker->faulter = fault->thread;
    waker->space_id = space->id;
    waker->fault_address = fault->address;
    waker->has_polled = false;
}

enum install_outcome waker_install(struct waker *waker, struct space *space, uint64_t address,
                                   const uint8_t *bytes, uint32_t count, uint32_t *installed)
{
    bool is_single = count == 1 && address == waker->fault_address && space->id == waker->space_id;
    if (!is_single)
        waker->faults_in_a_row = 0;
    bool delegates = is_single && waker->is_wanted && waker->has_polled;
    enum install_outcome outcome =
        uffd_install(space->process.uffd, address, bytes, count, !delegates, installed);
    if (delegates && *installed > 0) {
        make_sure(waker);
        waker->uffd = space->process.uffd;
        waker->address = address;
        space_retain(space);
        waker->asked_for = space;
        waker->asked_at = clock_now();
    }
    return outcome;
}

/* On the handler's own core a thread needs no waker. */
static void follow_faulter(struct waker *waker)
{
    int cpu = thread_cpu(waker->process, waker->faulter);
    waker->is_placed =
        cpu >= 0 && cpu < CPU_SETSIZE && cpu != sched_getcpu() && CPU_ISSET(cpu, &waker->cpus);
    if (waker->is_placed && waker->state == WAKER_UNSTARTED)
        waker->state = thread_start(&waker->thread, "farpage-wake", run, waker) == 0
                           ? WAKER_STARTED
                           : WAKER_UNUSABLE;
    waker->is_placed &= waker->state == WAKER_STARTED;
    if (!waker->is_placed || cpu == waker->cpu)
        return;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    pthread_setaffinity_np(waker->thread, sizeof one, &one);
    waker->cpu = cpu;
}

void waker_maintain(struct waker *waker)
{
    bool is_wanted = waker->state != WAKER_UNUSABLE && waker->faults_in_a_row == FAULTS_TO_START;
    if (!is_wanted && !waker->is_wanted)
        return;
    uint64_t now = clock_now();
    if (is_wanted && now - waker->placed_at > PLACE_INTERVAL) {
        waker->placed_at = now;
        follow_faulter(waker);
    }
    is_wanted &= waker->is_placed;
    if (!is_wanted || now - waker->asked_at > REPEAT_AFTER)
        make_sure(waker);
    if (is_wanted != waker->is_wanted) {
        waker->is_wanted = is_wanted;
        if (is_wanted)
            sem_post(&waker->calls);
    }
}

void waker_rest(struct waker *waker)
{
    make_sure(waker);
    waker->faults_in_a_row = 0;
    waker->is_wanted = false;
}
