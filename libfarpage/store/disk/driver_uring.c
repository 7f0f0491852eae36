#include "store/disk/driver.h"

#include "net/transfer/ring.h"

#include <errno.h>
#include <stdlib.h>

struct uring_driver {
    struct disk_driver driver;
    struct io_uring ring;
};

static struct io_uring *ring_of(struct disk_driver *driver)
{
    return &((struct uring_driver *)driver)->ring;
}

static void start(struct disk_driver *driver, struct disk_operation *operation)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(ring_of(driver));
    io_uring_prep_rw(operation->is_write ? IORING_OP_WRITE : IORING_OP_READ, entry, operation->file,
                     operation->bytes, operation->length, operation->offset);
    io_uring_sqe_set_data(entry, operation);
}

/* What a failed submission leaves in the ring goes with the next. */
static struct disk_operation *reap(struct disk_driver *driver)
{
    struct io_uring *ring = ring_of(driver);
    if (io_uring_sq_ready(ring) > 0)
        io_uring_submit(ring);
    struct disk_operation *finished = NULL;
    struct disk_operation **end = &finished;
    for (struct io_uring_cqe *completion; io_uring_peek_cqe(ring, &completion) == 0;) {
        struct disk_operation *operation = io_uring_cqe_get_data(completion);
        operation->result = 0;
        /* The ring also fails for reasons of its own, as when it may start no worker. */
        if (completion->res != (int)operation->length)
            disk_operation_run(operation);
        io_uring_cqe_seen(ring, completion);
        *end = operation;
        end = &operation->next;
    }
    *end = NULL;
    return finished;
}

static bool prepare_wait(struct disk_driver *driver)
{
    return io_uring_sq_ready(ring_of(driver)) == 0 && io_uring_cq_ready(ring_of(driver)) == 0;
}

static void close_driver(struct disk_driver *driver)
{
    ring_close(ring_of(driver));
    free(driver);
}

int disk_driver_open_uring(struct disk_driver **opened)
{
    struct uring_driver *uring = calloc(1, sizeof *uring);
    int status = uring ? ring_open(&uring->ring, DISK_DEPTH) : -ENOMEM;
    if (status < 0) {
        free(uring);
        return status;
    }
    uring->driver =
        (struct disk_driver){start, reap, prepare_wait, close_driver, uring->ring.ring_fd};
    *opened = &uring->driver;
    return 0;
}
