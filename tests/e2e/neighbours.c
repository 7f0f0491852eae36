/*
 * usage: neighbours HEAP_MIB THREADS ACCESSES
 *
 * A child's threads write at random all over three quarters of the heap, flat out, while the parent
 * makes ACCESSES such writes in the rest. It prints the longest of those, and how many the child
 * made for each.
 */

#include "base/units.h"
#include "pattern.h"

#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_THREADS = 1024
};

struct counter_page {
    _Atomic uint64_t count;
    uint8_t filler[PAGE_BYTES - sizeof(uint64_t)];
};

static struct {
    _Atomic uint64_t child_accesses;
    _Atomic bool finished;
} * shared;
static struct counter_page *heap;
static uint64_t page_count;

static void fill(uint64_t bytes)
{
    page_count = bytes / PAGE_BYTES;
    heap = aligned_alloc(PAGE_BYTES, bytes);
    if (!heap)
        err(2, "aligned_alloc");
    for (uint64_t i = 0; i < page_count; i++) {
        atomic_init(&heap[i].count, 0);
        pattern_fill(heap[i].filler, sizeof heap[i].filler, i + 1);
    }
}

static void check(uint64_t accesses)
{
    for (uint64_t i = 0; i < page_count; i++) {
        accesses -= heap[i].count;
        if (!pattern_holds(heap[i].filler, sizeof heap[i].filler, i + 1))
            errx(1, "wrong byte in page %" PRIu64, i);
    }
    if (accesses != 0)
        errx(1, "wrong byte in a counter");
}

static void *write_flat_out(void *argument)
{
    for (uint64_t seed = (uintptr_t)argument << 40; !shared->finished; shared->child_accesses++)
        heap[pattern_random(&seed) % page_count].count++;
    return NULL;
}

static void run_child(uint64_t bytes, uint64_t thread_count)
{
    pthread_t threads[MOST_THREADS];
    fill(bytes);
    for (uintptr_t i = 0; i < thread_count; i++)
        if (pthread_create(&threads[i], NULL, write_flat_out, (void *)(i + 1)) != 0)
            errx(2, "cannot start a thread");
    for (uint64_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    check(shared->child_accesses);
    exit(0);
}

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: neighbours HEAP_MIB THREADS ACCESSES");
    uint64_t bytes = strtoull(argv[1], NULL, 10) * MIB;
    uint64_t thread_count = min_u64(strtoull(argv[2], NULL, 10), MOST_THREADS);
    uint64_t accesses = strtoull(argv[3], NULL, 10);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = shared == MAP_FAILED ? -1 : fork();
    if (child < 0)
        err(2, "cannot start the child");
    if (child == 0)
        run_child(bytes / 4 * 3, thread_count);

    fill(bytes / 4);
    int status;
    while (shared->child_accesses < bytes / PAGE_BYTES) {
        if (waitpid(child, &status, WNOHANG) != 0)
            errx(1, "the child has ended");
        usleep(1000);
    }

    uint64_t before = shared->child_accesses;
    double longest = 0;
    for (uint64_t i = 0, seed = 0; i < accesses; i++) {
        double start = milliseconds();
        heap[pattern_random(&seed) % page_count].count++;
        double taken = milliseconds() - start;
        longest = taken > longest ? taken : longest;
    }
    printf("{\"longest_ms\": %.1f, \"child_accesses_for_each\": %.0f}\n", longest,
           (double)(shared->child_accesses - before) / (double)accesses);
    shared->finished = true;
    check(accesses);
    return waitpid(child, &status, 0) != child || status != 0;
}
