#include "net/transfer/ring.h"

#include <stdatomic.h>

/*
 * liburing maps rings without libc, so ThreadSanitizer takes a new ring for the closed one whose
 * address it got. Counting here shows it the order that the kernel keeps between the two.
 */
static atomic_uint ring_changes;

void ring_close(struct io_uring *ring)
{
    ring_changes++;
    io_uring_queue_exit(ring);
}

int ring_open(struct io_uring *ring, unsigned entries)
{
    /* A thread that is polling needs no interrupt from another core to learn of a completion. */
    int status =
        io_uring_queue_init(entries, ring, IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG);
    if (status < 0)
        return status;
    ring_changes++;

    /* A seccomp filter may let a ring be made and yet not be entered. */
    status = io_uring_get_events(ring);
    if (status < 0)
        ring_close(ring);
    return status < 0 ? status : 0;
}
