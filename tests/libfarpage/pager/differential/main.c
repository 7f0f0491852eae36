/*
 * Random memory operations from several threads and across forks, checked against a plain model.
 * It passes without farpage too, which is what shows that the model is the kernel's.
 */

#include "operations.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COUNTER_PAGES = 512,
    CHILD_OPERATIONS = 16,
    CHILD_CHECKS_PER_REGION = 2
};

static struct worker workers[MOST_THREADS];
static size_t thread_count;
static uint64_t operations_each;
static uint64_t forks_each;
static _Atomic uint64_t *counters; /* The only memory that the threads share. */
static _Atomic uint64_t increments;

static void open_scratch(struct worker *worker)
{
    worker->scratch_file = memfd_create("scratch", 0);
    worker->memory_file = open("/proc/self/mem", O_RDWR);
    worker->hold.region = NULL;
    if (worker->scratch_file < 0 || worker->memory_file < 0 || pipe(worker->pipe) != 0)
        give_up(worker, "cannot open its files");
}

static struct region *some_region(struct worker *worker, struct worker *owner)
{
    return &owner->regions[draw(worker, REGIONS_PER_THREAD)];
}

static void check_inheritance(struct worker *worker)
{
    worker->operation = "a forked child's first look";
    for (size_t thread = 0; thread < thread_count; thread++) {
        for (size_t i = 0; i < REGIONS_PER_THREAD; i++) {
            const struct region *region = &workers[thread].regions[i];
            for (int n = 0; region->base && !region->in_flux && n < CHILD_CHECKS_PER_REGION; n++)
                check_page(worker, region, draw(worker, region->pages));
        }
    }
}

/* Returns true in the child. The parent waits for it, while its other threads go on. */
static bool fork_and_wait(struct worker *worker)
{
    worker->operation = "fork";
    pthread_rwlock_wrlock(&forks_apart);
    forks_begun++;
    pid_t child = fork();
    forks_ended++;
    if (child == 0)
        pthread_rwlock_init(&forks_apart, NULL);
    else
        pthread_rwlock_unlock(&forks_apart);
    int status;
    if (child != 0 && (child < 0 || waitpid(child, &status, 0) != child || status != 0))
        give_up(worker, "a child failed");
    return child == 0;
}

__attribute__((noreturn)) static void live_as_child(struct worker *worker)
{
    do {
        open_scratch(worker);
        check_inheritance(worker);
        for (int i = 0; i < CHILD_OPERATIONS; i++) {
            struct region *region = some_region(worker, &workers[draw(worker, thread_count)]);
            if (!region->in_flux)
                operate(worker, region);
        }
    } while (draw(worker, 8) == 0 && fork_and_wait(worker));
    _exit(0);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    open_scratch(worker);
    for (uint64_t left = operations_each, forks = forks_each; left > 0; left--) {
        if (draw(worker, left) < forks) {
            forks--;
            if (fork_and_wait(worker))
                live_as_child(worker);
        } else if (draw(worker, 32) == 0) {
            counters[draw(worker, COUNTER_PAGES) * PAGE_BYTES / sizeof *counters]++;
            increments++;
        } else {
            operate(worker, some_region(worker, worker));
        }
    }
    worker->operation = "the last look";
    for (struct region *region = worker->regions; region < worker->regions + REGIONS_PER_THREAD;
         region++)
        for (size_t i = 0; region->base && i < region->pages; i++)
            check_page(worker, region, i);
    return NULL;
}

int main(int argc, char **argv)
{
    thread_count = argc == 5 ? strtoul(argv[2], NULL, 10) : 0;
    if (thread_count == 0 || thread_count > MOST_THREADS) {
        fprintf(stderr, "usage: %s SEED THREADS OPERATIONS FORKS\n", argv[0]);
        return 2;
    }
    uint64_t seed = strtoull(argv[1], NULL, 10);
    operations_each = (strtoull(argv[3], NULL, 10) + thread_count - 1) / thread_count;
    forks_each = (strtoull(argv[4], NULL, 10) + thread_count - 1) / thread_count;
    /* A fixed threshold, so that realloc() keeps using mremap(). */
    mallopt(M_MMAP_THRESHOLD, 64 * PAGE_BYTES);
    counters = calloc(COUNTER_PAGES, PAGE_BYTES);

    pthread_t threads[MOST_THREADS];
    size_t count = thread_count;
    for (size_t i = 0; i < count; i++) {
        workers[i].random = (seed * MOST_THREADS + i) << 40;
        if (!counters || pthread_create(&threads[i], NULL, work, &workers[i]) != 0)
            give_up(&workers[i], "cannot start");
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);

    uint64_t sum = 0;
    for (size_t i = 0; i < COUNTER_PAGES; i++)
        sum += counters[i * PAGE_BYTES / sizeof *counters];
    if (sum != increments)
        give_up(&workers[0], "WRONG BYTES: an update of a shared counter was lost");
    printf("%" PRIu64 " operations, %" PRIu64 " of them forks, and no wrong byte\n",
           operations_each * count, forks_each * count);
    return 0;
}
