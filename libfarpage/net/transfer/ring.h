#pragma once

#include <liburing.h>

/* An io_uring for one polling thread. It fails with -errno wherever io_uring is refused. */
int ring_open(struct io_uring *ring, unsigned entries);

/* It does not wait for operations, which could then still write to a buffer. */
void ring_close(struct io_uring *ring);
