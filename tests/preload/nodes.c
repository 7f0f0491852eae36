/* Where pages come back, on a machine whose CPU n is on node n, for n of 0 and 1. */

#include "scenario.h"

#include <linux/mempolicy.h>
#include <pthread.h>
#include <sched.h>

#define BYTES (24 * MIB)
enum {
    PAGES = BYTES / PAGE_BYTES,
    SCATTERED_READS = 256,
    SCATTER_STEP = 2203, /* Longer than any stride that is prefetched. */
    INTERLEAVED = -1,
};

static void run_on(int cpu)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
}

/* Negative if the page has left again. */
static int node_of(const uint8_t *page)
{
    int node = -1;
    CHECK(syscall(SYS_move_pages, 0, 1, &page, NULL, &node, 0) == 0);
    return node;
}

/* Reads single pages and then scans, and looks where each page that had left has come. */
static void expect_node(const uint8_t *memory, int node)
{
    size_t counts[2] = {0};
    for (size_t i = 0; i < SCATTERED_READS + 2 * PAGES; i++) {
        size_t at = (i < SCATTERED_READS ? i * SCATTER_STEP : i) % PAGES * PAGE_BYTES;
        CHECK(holds(memory + at, 8, seed_at(1, at)));
        int found = node_of(memory + at);
        if (found >= 0)
            counts[found]++;
    }
    CHECK(counts[0] + counts[1] > PAGES);
    if (node == INTERLEAVED)
        CHECK(counts[0] > counts[1] * 3 / 4 && counts[1] > counts[0] * 3 / 4);
    else
        CHECK(counts[1 - node] == 0);
}

static uint8_t *far_from_node(int node)
{
    if (access("/sys/devices/system/node/node1/cpu1", F_OK) != 0 || is_native())
        scenario_skip("it needs farpage, and two NUMA nodes with a CPU each");
    run_on(node);
    return map_far(BYTES, 1);
}

static void *read_on_node_1(void *memory)
{
    run_on(1);
    expect_node(memory, 1);
    return NULL;
}

SCENARIO(pages_come_to_the_thread_that_touches_them)
{
    uint8_t *memory = far_from_node(0);
    expect_node(memory, 0);
    send_far(memory, BYTES);
    /* The pages that leave now lie on the other node, and must not be reused. */
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, read_on_node_1, memory) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

SCENARIO(pages_follow_the_threads_policy)
{
    uint8_t *memory = far_from_node(0);
    CHECK(syscall(SYS_set_mempolicy, MPOL_BIND, &(unsigned long){2}, 3) == 0);
    expect_node(memory, 1);
    send_far(memory, BYTES);
    CHECK(syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, &(unsigned long){3}, 3) == 0);
    expect_node(memory, INTERLEAVED);
}

SCENARIO(pages_follow_the_mappings_policy)
{
    uint8_t *memory = far_from_node(1);
    CHECK(syscall(SYS_mbind, memory, BYTES, MPOL_BIND, &(unsigned long){1}, 3, 0) == 0);
    expect_node(memory, 0);
}
