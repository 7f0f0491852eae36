/* Scenarios in which pages leave and come back. */

#include "region_user.h"

#include <pthread.h>

#define BUDGET (32 * MIB)

void outgrow_the_budget(void)
{
    uint8_t *memory = obtain(2 * BUDGET);
    check(farpage_last_error()[0] == '\0');
    check(pattern_holds(memory, MIB, 0));
    pattern_fill(memory, 2 * BUDGET, 1);
    check(local_bytes(memory, 2 * BUDGET) <= BUDGET);
    check(pattern_holds(memory, 2 * BUDGET, 1));
}

/* All of it would fit, so only the hints move anything. */
void evict_and_prefetch(void)
{
    uint8_t *memory = obtain(14 * MIB);
    pattern_fill(memory, 14 * MIB, 1);
    check(local_bytes(memory, 14 * MIB) == 14 * MIB);
    check(farpage_region_evict(memory, 13 * MIB) == 0);
    check(local_bytes(memory, 13 * MIB) == 0);
    check(local_bytes(memory + 13 * MIB, MIB) == MIB);

    check(farpage_region_prefetch(memory + MIB, 2 * MIB) == 0);
    await_local(memory + MIB, 2 * MIB);
    check(local_bytes(memory, 13 * MIB) == 2 * MIB);

    /* A quarter of the budget comes on top of what is there. */
    check(farpage_region_prefetch(memory, 13 * MIB) == 0);
    await_local(memory, 2 * MIB + BUDGET / 4);
    check(local_bytes(memory, 13 * MIB) == 2 * MIB + BUDGET / 4);
    check(pattern_holds(memory, 14 * MIB, 1));
}

void keep_local(void)
{
    uint8_t *kept = obtain(8 * MIB);
    uint8_t *other = obtain(2 * BUDGET);
    pattern_fill(kept, 8 * MIB, 1);
    check(farpage_region_evict(kept, 6 * MIB) == 0);
    for (int twice = 0; twice < 2; twice++)
        check(farpage_region_keep_local(kept, 8 * MIB) == 0);
    check(local_bytes(kept, 8 * MIB) == 8 * MIB);

    pattern_fill(other, 2 * BUDGET, 2);
    check(farpage_region_evict(kept, 8 * MIB) == 0);
    check(local_bytes(kept, 8 * MIB) == 8 * MIB);

    check(farpage_region_keep_local(other, 10 * MIB) == -ENOMEM);
    check(strstr(farpage_last_error(), "raise --local-memory") != NULL);
    check(farpage_region_evict(other, 10 * MIB) == 0);
    check(local_bytes(other, 10 * MIB) == 0);

    check(farpage_region_let_go(kept, 8 * MIB) == 0);
    check(farpage_region_keep_local(other, 10 * MIB) == 0);
    pattern_fill(obtain(BUDGET), BUDGET, 3);
    check(local_bytes(kept, 8 * MIB) < 8 * MIB);
    check(pattern_holds(other, 2 * BUDGET, 2));
    check(pattern_holds(kept, 8 * MIB, 1));
}

void hint_at_edges(void)
{
    int (*const hints[])(const void *, size_t) = {farpage_region_prefetch,
                                                  farpage_region_keep_local, farpage_region_let_go,
                                                  farpage_region_evict};
    uint8_t *shared = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pattern_fill(shared, MIB, 1);
    check(farpage_region_evict(shared, MIB) == 0);

    uint8_t *memory = obtain(MIB);
    pattern_fill(memory, MIB, 2);
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        check(hints[i](shared, MIB) == 0);
        check(hints[i](NULL, PAGE_BYTES) == 0);
        check(hints[i](memory + 1, 0) == 0);
        check(hints[i](memory, SIZE_MAX) == -EINVAL);
    }
    check(local_bytes(shared, MIB) == MIB && pattern_holds(shared, MIB, 1));

    check(farpage_region_evict(memory + 1, 4 * PAGE_BYTES) == 0);
    check(local_bytes(memory + PAGE_BYTES, 3 * PAGE_BYTES) == 0);
    check(local_bytes(memory, MIB) == MIB - 3 * PAGE_BYTES);
    check(farpage_region_keep_local(memory + 2 * PAGE_BYTES - 1, 2) == 0);
    check(farpage_region_evict(memory, MIB) == 0);
    check(local_bytes(memory + PAGE_BYTES, 2 * PAGE_BYTES) == 2 * PAGE_BYTES);
    check(local_bytes(memory, MIB) == 2 * PAGE_BYTES);

    /* Pages that could not leave once are tried again. */
    check(farpage_region_let_go(memory, MIB) == 0);
    check(mprotect(memory, MIB, PROT_READ) == 0);
    check(farpage_region_evict(memory, MIB) == 0);
    check(local_bytes(memory, MIB) == 2 * PAGE_BYTES);
    check(mprotect(memory, MIB, PROT_READ | PROT_WRITE) == 0);
    check(farpage_region_evict(memory, MIB) == 0);
    check(local_bytes(memory, MIB) == 0);

    check(farpage_region_evict(NULL, SIZE_MAX) == 0);
    check(farpage_region_prefetch(NULL, SIZE_MAX) == 0);
    await_local(memory, MIB);
    check(pattern_holds(memory, MIB, 2));
}

enum {
    THREADS = 3,
    BLOCKS = 192 * THREADS,
    ROUNDS = 500,
};
#define BLOCK_BYTES (64 * KIB)

static uint8_t *blocks;

/* Each writes its own blocks, and hints at everybody's. */
static void *hint_at_random(void *argument)
{
    uint64_t thread = (uintptr_t)argument;
    uint64_t state = thread;
    uint64_t seeds[BLOCKS] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        size_t own = pattern_random(&state) % (BLOCKS / THREADS) * THREADS + thread;
        check(pattern_holds(blocks + own * BLOCK_BYTES, BLOCK_BYTES, seeds[own]));
        seeds[own] = pattern_random(&state);
        pattern_fill(blocks + own * BLOCK_BYTES, BLOCK_BYTES, seeds[own]);

        const uint8_t *start = blocks + pattern_random(&state) % (BLOCKS * BLOCK_BYTES - MIB);
        size_t bytes = pattern_random(&state) % MIB;
        uint64_t choice = pattern_random(&state) % 3;
        if (choice == 0)
            check(farpage_region_evict(start, bytes) == 0);
        else if (choice == 1)
            check(farpage_region_prefetch(start, bytes) == 0);
        else
            check(farpage_region_keep_local(start, bytes) == 0 &&
                  farpage_region_let_go(start, bytes) == 0);
    }
    for (size_t own = thread; own < BLOCKS; own += THREADS)
        check(pattern_holds(blocks + own * BLOCK_BYTES, BLOCK_BYTES, seeds[own]));
    return NULL;
}

void hint_from_threads(void)
{
    blocks = obtain(BLOCKS * BLOCK_BYTES);
    memset(blocks, 0, BLOCKS * BLOCK_BYTES);
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        check(pthread_create(&threads[i], NULL, hint_at_random, (void *)i) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Either would fit by itself. */
void share_the_budget(void)
{
    const size_t bytes = 22 * MIB;
    farpage_region *region;
    uint8_t *asked = create(bytes, &region);
    uint8_t *heap = obtain(bytes);
    pattern_fill(asked, bytes, 1);
    pattern_fill(heap, bytes, 2);
    check(local_bytes(asked, bytes) + local_bytes(heap, bytes) <= BUDGET);
    check(count_agents() == 1);
    check(farpage_region_keep_local(asked, 8 * MIB) == 0);
    check(farpage_region_keep_local(heap, 8 * MIB) == -ENOMEM);
    farpage_region_destroy(region);
    check(farpage_region_keep_local(heap, 8 * MIB) == 0);
    check(pattern_holds(heap, bytes, 2));
}
