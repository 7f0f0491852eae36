#include "job/footprint/footprint.h"

#include "base/clock.h"
#include "base/mutex.h"
#include "base/thread.h"
#include "contract/message.h"
#include "job/footprint/warnings.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define SHORTEST_PAUSE (10 * MILLISECOND)
#define USUAL_PAUSE (200 * MILLISECOND)
/* Anybody can call, and must not be able to keep a core busy. */
#define REST_AFTER_STRANGER (10 * MILLISECOND)

enum {
    AGE_PER_PAUSE = 32,
    PAUSE_PER_COST = 128
};

static struct sampler sampler;
static struct warnings warnings;
static int listener = -1;
static pthread_t thread;
static _Atomic bool closing;

static struct {
    struct mutex lock;
    struct footprint_figures figures;
    uint64_t peak_of_processes;
} published;

static uint64_t bytes_of(int64_t pages)
{
    return pages > 0 ? (uint64_t)pages * PAGE_BYTES : 0;
}

static void publish(void)
{
    const struct footprint *now = &sampler.footprint;
    SCOPED_MUTEX(&published.lock);
    struct footprint_figures *figures = &published.figures;
    struct footprint *peak = &figures->peak;
    figures->now = *now;
    peak->total = max_u64(peak->total, now->total);
    peak->pager = max_u64(peak->pager, now->pager);
    peak->unpaged = max_u64(peak->unpaged, now->unpaged);
    for (enum unpaged_kind kind = 0; kind < UNPAGED_KINDS; kind++)
        peak->kinds[kind] = max_u64(peak->kinds[kind], now->kinds[kind]);

    /* The budget cannot see a fork copy the pages that it shared. Only this measure does. */
    const struct budget *budget = &sampler.pager->budget;
    figures->local = min_u64(sampler.copied, bytes_of(budget->charged));
    figures->peak_local = max_u64(figures->peak_local, figures->local);
    if (now->total - now->pager > published.peak_of_processes + MIB) {
        published.peak_of_processes = now->total - now->pager;
        figures->rises++;
    }
}

struct footprint_figures footprint_figures(const struct pager *pager)
{
    mutex_lock(&published.lock);
    struct footprint_figures figures = published.figures;
    mutex_unlock(&published.lock);
    figures.local = max_u64(figures.local, bytes_of(pager->budget.unshared));
    figures.peak_local = max_u64(figures.peak_local, bytes_of(pager->budget.peak));
    /* A short job can fill its budget between two samples. */
    figures.peak.total =
        max_u64(figures.peak.total,
                bytes_of(pager->budget.peak_present - pager->budget.store) + figures.now.pager);
    return figures;
}

static void measure(pid_t exiting)
{
    sampler_sample(&sampler, exiting);
    publish();
    warnings_give(&warnings, &sampler);
}

static void answer_caller(void)
{
    int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer;
    bool is_known =
        caller >= 0 &&
        getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        (peer.uid == geteuid() || processes_find(&sampler.processes, peer.pid));
    if (is_known)
        measure(peer.pid);
    if (caller >= 0)
        close(caller);
    if (!is_known && !closing)
        clock_sleep(REST_AFTER_STRANGER);
}

/* A young job is sampled often, since it may be a short one. */
static void *sample_until_closed(void *unused)
{
    uint64_t opened_at = clock_now();
    for (uint64_t due = opened_at + SHORTEST_PAUSE; !closing;) {
        uint64_t now = clock_now();
        if (now >= due) {
            measure(0);
            uint64_t pause = min_u64((now - opened_at) / AGE_PER_PAUSE, USUAL_PAUSE);
            due = clock_now() +
                  max_u64(max_u64(pause, SHORTEST_PAUSE), sampler.cost * PAUSE_PER_COST);
            continue;
        }
        struct timespec wait = clock_timespec(due - now);
        if (ppoll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, &wait, NULL) > 0)
            answer_caller();
    }
    return unused;
}

void footprint_open(struct job *job)
{
    sampler_init(&sampler, job);
    publish();
    struct sockaddr_un address;
    listener = message_listen(&address, footprint_address(&job->ticket, &address),
                              SOCK_CLOEXEC | SOCK_NONBLOCK);
    int status = listener < 0 ? listener
                              : thread_start(&thread, "farpage-measure", sample_until_closed, NULL);
    if (status == 0)
        return;
    log_line(LOG_WARN, "memory outside the budget will not be counted: %s", strerror(-status));
    if (listener >= 0)
        close(listener);
    listener = -1;
    SCOPED_MUTEX(&published.lock);
    published.figures = (struct footprint_figures){0};
}

void footprint_close(void)
{
    if (listener >= 0) {
        closing = true;
        shutdown(listener, SHUT_RDWR); /* This ends the wait in ppoll(). */
        pthread_join(thread, NULL);
        close(listener);
    }
    free(sampler.processes.items);
}
