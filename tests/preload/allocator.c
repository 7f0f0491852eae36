/* A heap of three times the budget, from the allocator whose library SCENARIO_ALLOCATOR names. */

#include "scenario.h"

#include <dlfcn.h>
#include <pthread.h>

enum {
    THREADS = 2,
    MOST_BLOCKS = 4096
};

static struct heap {
    uint8_t *blocks[MOST_BLOCKS];
    size_t count;
} heaps[THREADS];

static size_t size_of_block(size_t index)
{
    return (size_t)64 << index % 15;
}

static void *build(void *argument)
{
    struct heap *heap = argument;
    for (size_t total = 0; total < 3 * BUDGET_BYTES / THREADS; heap->count++) {
        size_t bytes = size_of_block(heap->count);
        uint8_t *block = realloc(malloc(bytes / 2), bytes);
        CHECK(block);
        fill(heap->blocks[heap->count] = block, bytes, (uintptr_t)block);
        total += bytes;
    }
    return NULL;
}

static void check_and_free(const struct heap *heap)
{
    for (size_t i = 0; i < heap->count; i++) {
        CHECK(holds(heap->blocks[i], size_of_block(i), (uintptr_t)heap->blocks[i]));
        free(heap->blocks[i]);
    }
}

/* The shim's own malloc, if it comes first, hands over to the one after it. */
static void check_allocator_is_in_use(void)
{
    Dl_info library;
    const char *name = getenv("SCENARIO_ALLOCATOR");
    CHECK(name && dladdr(dlsym(RTLD_DEFAULT, "malloc_usable_size"), &library));
    CHECK(strstr(library.dli_fname, name));
}

SCENARIO(heap_is_paged)
{
    check_allocator_is_in_use();
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, build, &heaps[1]) == 0);
    build(&heaps[0]);
    CHECK(pthread_join(thread, NULL) == 0);

    /* A small block shares its page with others. */
    size_t resident = 0;
    for (size_t h = 0; h < THREADS; h++)
        for (size_t i = 0; i < heaps[h].count; i++)
            if (size_of_block(i) >= 16 * PAGE_BYTES)
                resident += resident_pages(heaps[h].blocks[i], size_of_block(i));
    CHECK(resident <= BUDGET_BYTES / PAGE_BYTES);

    pid_t child = fork();
    CHECK(child >= 0);
    check_and_free(&heaps[child == 0]);
    uint8_t *cleared = calloc(MIB, 4);
    CHECK(cleared && is_zero(cleared, 4 * MIB));
    free(cleared);
    if (child == 0)
        _exit(0);
    CHECK(outcome_of(child) == 0);
}
