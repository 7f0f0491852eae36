/* For where io_uring is refused: threads that make plain calls, started as they are needed. */

#include "store/disk/driver.h"

#include "base/mutex.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MOST_WORKERS = 8
};

struct thread_driver {
    struct disk_driver driver;
    struct mutex lock;
    pthread_cond_t wanted;
    struct disk_operation *waiting;
    struct disk_operation **waiting_end;
    struct disk_operation *finished; /* The descriptor is readable while there are any. */
    uint32_t unfinished;
    bool closing;
    uint32_t worker_count;
    pthread_t workers[MOST_WORKERS];
};

void disk_operation_run(struct disk_operation *operation)
{
    operation->result = 0;
    for (uint32_t done = 0; done < operation->length && operation->result == 0;) {
        uint8_t *bytes = operation->bytes + done;
        size_t length = operation->length - done;
        off_t offset = (off_t)(operation->offset + done);
        ssize_t moved = operation->is_write ? pwrite(operation->file, bytes, length, offset)
                                            : pread(operation->file, bytes, length, offset);
        if (moved > 0)
            done += (uint32_t)moved;
        else if (moved == 0 || errno != EINTR)
            operation->result = moved == 0 ? -EIO : -errno;
    }
}

/* It lets go of the lock meanwhile. */
static void run_next(struct thread_driver *threads)
{
    mutex_assert_held(&threads->lock);
    struct disk_operation *operation = threads->waiting;
    threads->waiting = operation->next;
    if (!threads->waiting)
        threads->waiting_end = &threads->waiting;
    mutex_unlock(&threads->lock);
    disk_operation_run(operation);
    mutex_lock(&threads->lock);

    if (!threads->finished)
        eventfd_write(threads->driver.descriptor, 1);
    operation->next = threads->finished;
    threads->finished = operation;
    threads->unfinished--;
}

static void *work(void *argument)
{
    struct thread_driver *threads = argument;
    SCOPED_MUTEX(&threads->lock);
    while (!threads->closing) {
        if (threads->waiting)
            run_next(threads);
        else
            mutex_wait(&threads->lock, &threads->wanted);
    }
    return NULL;
}

/* In the library the caller is a thread of the program, whose signals a worker must not take. */
static void add_worker(struct thread_driver *threads)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&threads->workers[threads->worker_count], NULL, work, threads) == 0)
        threads->worker_count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void start(struct disk_driver *driver, struct disk_operation *operation)
{
    struct thread_driver *threads = (struct thread_driver *)driver;
    mutex_lock(&threads->lock);
    operation->next = NULL;
    *threads->waiting_end = operation;
    threads->waiting_end = &operation->next;
    if (++threads->unfinished > threads->worker_count && threads->worker_count < MOST_WORKERS)
        add_worker(threads);
    if (threads->worker_count == 0)
        run_next(threads);
    mutex_unlock(&threads->lock);
    pthread_cond_signal(&threads->wanted);
}

static struct disk_operation *reap(struct disk_driver *driver)
{
    struct thread_driver *threads = (struct thread_driver *)driver;
    SCOPED_MUTEX(&threads->lock);
    struct disk_operation *finished = threads->finished;
    threads->finished = NULL;
    if (finished)
        eventfd_read(driver->descriptor, &(eventfd_t){0});
    return finished;
}

static bool prepare_wait(struct disk_driver *driver)
{
    (void)driver;
    return true;
}

static void close_driver(struct disk_driver *driver)
{
    struct thread_driver *threads = (struct thread_driver *)driver;
    mutex_lock(&threads->lock);
    threads->closing = true;
    pthread_cond_broadcast(&threads->wanted);
    mutex_unlock(&threads->lock);
    for (uint32_t i = 0; i < threads->worker_count; i++)
        pthread_join(threads->workers[i], NULL);
    close(driver->descriptor);
    free(threads);
}

int disk_driver_open_threads(struct disk_driver **opened)
{
    int descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (descriptor < 0)
        return -errno;
    struct thread_driver *threads = calloc(1, sizeof *threads);
    if (!threads) {
        close(descriptor);
        return -ENOMEM;
    }
    threads->driver = (struct disk_driver){start, reap, prepare_wait, close_driver, descriptor};
    threads->waiting_end = &threads->waiting;
    pthread_cond_init(&threads->wanted, NULL);
    *opened = &threads->driver;
    return 0;
}
