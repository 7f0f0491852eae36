/*
 * usage: counters HEAP_MIB INCREMENTS_PER_THREAD
 *
 * Sixteen threads increment counters all over a heap. Every page has a counter that they share
 * and one of each thread's own. Replaying their choices afterwards tells what each must hold.
 */

#include "base/units.h"
#include "pattern.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    THREADS = 16,
    /* This many increments of each thread go to the same few pages, so that their faults meet. */
    CROWD_INCREMENTS = 8,
    CROWD_PAGES = 4,
};

struct counter_page {
    _Atomic uint64_t shared;
    volatile uint64_t own[THREADS];
    uint8_t filler[PAGE_BYTES - (1 + THREADS) * sizeof(uint64_t)];
};

static struct counter_page *heap;
static uint64_t page_count;
static uint64_t increments;

/* Even increments follow the crowd, and odd ones go anywhere. */
static uint64_t page_for(uint64_t thread, uint64_t increment)
{
    uint64_t alone = thread << 40 | increment;
    uint64_t crowd = ~(increment / CROWD_INCREMENTS);
    uint64_t choice = pattern_random(&alone);
    return (increment % 2 ? choice : pattern_random(&crowd) + choice % CROWD_PAGES) % page_count;
}

static void *count(void *argument)
{
    uint64_t thread = (uintptr_t)argument;
    for (uint64_t i = 0; i < increments; i++) {
        struct counter_page *page = &heap[page_for(thread, i)];
        page->own[thread]++;
        page->shared++;
    }
    return NULL;
}

static bool no_update_is_lost(void)
{
    uint32_t(*expected)[THREADS] = calloc(page_count, sizeof *expected);
    if (!expected)
        return false;
    for (uint64_t thread = 0; thread < THREADS; thread++)
        for (uint64_t i = 0; i < increments; i++)
            expected[page_for(thread, i)][thread]++;

    uint64_t wrong_pages = 0;
    for (uint64_t i = 0; i < page_count; i++) {
        bool right = pattern_holds(heap[i].filler, sizeof heap[i].filler, i + 1);
        uint64_t total = 0;
        for (uint64_t thread = 0; thread < THREADS; thread++) {
            right &= heap[i].own[thread] == expected[i][thread];
            total += expected[i][thread];
        }
        wrong_pages += !right || heap[i].shared != total;
    }
    free(expected);
    if (wrong_pages > 0)
        fprintf(stderr, "counters: %llu pages are wrong\n", (unsigned long long)wrong_pages);
    return wrong_pages == 0;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: counters HEAP_MIB INCREMENTS_PER_THREAD\n", stderr);
        return EXIT_FAILURE;
    }
    page_count = strtoull(argv[1], NULL, 10) * (MIB / PAGE_BYTES);
    increments = strtoull(argv[2], NULL, 10);
    heap = aligned_alloc(PAGE_BYTES, page_count * sizeof *heap);
    if (!heap)
        return EXIT_FAILURE;
    for (uint64_t i = 0; i < page_count; i++) {
        heap[i] = (struct counter_page){0};
        pattern_fill(heap[i].filler, sizeof heap[i].filler, i + 1);
    }

    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, count, (void *)i) != 0)
            return EXIT_FAILURE;
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return no_update_is_lost() ? EXIT_SUCCESS : EXIT_FAILURE;
}
