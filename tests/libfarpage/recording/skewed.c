/*
 * usage: skewed MIB READS THREADS
 *
 * Fills MIB with incompressible pages, and verifies READS of them in each thread, chosen by Zipf's
 * law from a fixed seed. Status 1 means that it read a wrong byte.
 */

#include "base/units.h"
#include "pattern.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_THREADS = 256,
    SCATTER_PRIME = 1000003
};

static uint8_t *memory;
static uint64_t pages;
static uint64_t reads;

static void *read_pages(void *seed)
{
    for (uint64_t i = 0; i < reads; i++) {
        uint64_t page = (uint64_t)pow((double)pages, erand48(seed)) * SCATTER_PRIME % pages;
        if (!pattern_holds(memory + page * PAGE_BYTES, PAGE_BYTES, 1 + page))
            exit(EXIT_FAILURE);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static unsigned short seeds[MOST_THREADS][3];
    pthread_t threads[MOST_THREADS];
    if (argc != 4)
        return 2;
    pages = strtoull(argv[1], NULL, 10) * MIB / PAGE_BYTES;
    reads = strtoull(argv[2], NULL, 10);
    uint64_t count = min_u64(strtoull(argv[3], NULL, 10), MOST_THREADS);
    memory = aligned_alloc(PAGE_BYTES, pages * PAGE_BYTES);
    if (!memory)
        return 2;
    for (uint64_t page = 0; page < pages; page++)
        pattern_fill(memory + page * PAGE_BYTES, PAGE_BYTES, 1 + page);

    for (uint64_t i = 0; i < count; i++) {
        seeds[i][1] = (unsigned short)(1 + i * SCATTER_PRIME);
        if (pthread_create(&threads[i], NULL, read_pages, seeds[i]) != 0)
            return 2;
    }
    for (uint64_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    puts("verified");
    return EXIT_SUCCESS;
}
