#pragma once

#include "pager/space/space.h"

#include <sched.h>
#include <semaphore.h>

/*
 * Waking a thread on another core, which has gone idle, costs several times what serving its fault
 * does. So while one thread misses again and again, a waker polls on that thread's core, and wakes
 * it from there. It runs under SCHED_IDLE, so it takes the core from nobody, and may never run:
 * it holds no lock, and the handler repeats whatever it has left undone.
 *
 * A handler has one, and makes all the calls. Zero-initialised, it never polls.
 */
struct waker {
    _Atomic uint64_t address; /* Of the page whose waiters are to be woken, or 0. */
    _Atomic int uffd;
    _Atomic bool has_polled; /* Since the fault in hand was read. */
    _Atomic bool is_wanted;
    _Atomic bool is_closing;

    enum {
        WAKER_UNUSABLE,
        WAKER_UNSTARTED,
        WAKER_STARTED,
    } state;
    pthread_t thread;
    sem_t calls;
    cpu_set_t cpus; /* The job's. */
    int cpu;
    bool is_placed; /* On the core of the thread that faults. */
    uint64_t placed_at;
    pid_t process, faulter;
    uint64_t space_id, fault_address;
    uint32_t faults_in_a_row;
    struct space *asked_for; /* With a reference, until that waking is sure. */
    uint64_t asked_at;
};

void waker_open(struct waker *waker);
void waker_close(struct waker *waker);

/* Call it before serving each fault. */
void waker_note_fault(struct waker *waker, const struct space *space, const struct fault *fault);

/* uffd_install(), which leaves the waking to the waker where that is faster. */
enum install_outcome waker_install(struct waker *waker, struct space *space, uint64_t address,
                                   const uint8_t *bytes, uint32_t count, uint32_t *installed);

/* Call the first between rounds of work, and the second before sleeping. */
void waker_maintain(struct waker *waker);
void waker_rest(struct waker *waker);
