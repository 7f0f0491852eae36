/*
 * usage: ballast [--from malloc|mmap|mprotect] [--span MIB] MIB STEP...
 *
 * Holds MIB of incompressible pages, spread evenly over one allocation of --span. The steps:
 *
 *   huge         Asks for transparent huge pages, which the kernel need not have.
 *   write        Gives every page new contents.
 *   scatter      The same, in a new random order each time.
 *   check        Verifies every page, in order.
 *   hop          Verifies every page, in an order that cannot be prefetched.
 *   sample       Verifies the first 1024 pages of that order.
 *   pause:NAME   Writes its process id to NAME.paused, and waits until NAME.resume exists.
 *
 * It prints each step that it has finished. Status 1 means that it read a wrong byte.
 */

#include "ballast.h"

#include "base/units.h"
#include "pattern.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    STATUS_WRONG_BYTE = 1,
    STATUS_CANNOT_RUN = 2,
    SAMPLE_PAGES = 1024,
    HOP_PRIME = 1000003,
    PAUSE_POLL_US = 10000,
};

struct ballast {
    uint8_t *memory;
    uint64_t pages;
    uint64_t stride;
    uint64_t writes;
};

_Noreturn static void fail(const char *what)
{
    perror(what);
    exit(STATUS_CANNOT_RUN);
}

static uint8_t *allocate(const char *source, size_t bytes)
{
    if (strcmp(source, "malloc") == 0) {
        uint8_t *block = malloc(bytes + PAGE_BYTES);
        if (!block)
            fail("malloc");
        return block + -(uintptr_t)block % PAGE_BYTES;
    }
    bool reserve_first = strcmp(source, "mprotect") == 0;
    uint8_t *memory = mmap(NULL, bytes, reserve_first ? PROT_NONE : PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        fail("mmap");
    if (reserve_first && mprotect(memory, bytes, PROT_READ | PROT_WRITE) != 0)
        fail("mprotect");
    return memory;
}

static void write_pages(struct ballast *ballast)
{
    ballast->writes++;
    for (uint64_t page = 0; page < ballast->pages; page++)
        pattern_fill(ballast->memory + page * ballast->stride, PAGE_BYTES,
                     ballast_seed(page, ballast->writes));
}

static void scatter_writes(struct ballast *ballast)
{
    /* Shared memory is not paged, so the order does not add to what is. */
    size_t bytes = ballast->pages * sizeof(uint32_t);
    uint32_t *order = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (order == MAP_FAILED)
        fail("mmap");
    uint64_t random = ++ballast->writes;
    for (uint32_t i = 0; i < ballast->pages; i++) {
        uint64_t other = pattern_random(&random) % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (uint64_t i = 0; i < ballast->pages; i++)
        pattern_fill(ballast->memory + order[i] * ballast->stride, PAGE_BYTES,
                     ballast_seed(order[i], ballast->writes));
    munmap(order, bytes);
}

static void check_pages(const struct ballast *ballast, uint64_t count, bool hopping)
{
    for (uint64_t i = 0; i < count; i++) {
        /* Flipping the low bits by a hash keeps it a permutation, and breaks the even stride. */
        uint64_t hop = i * HOP_PRIME % ballast->pages;
        uint64_t block = hop >> 8;
        uint64_t page = hopping ? hop ^ (pattern_random(&block) & 0xff) : i;
        if (pattern_holds(ballast->memory + page * ballast->stride, PAGE_BYTES,
                          ballast_seed(page, ballast->writes)))
            continue;
        fprintf(stderr, "ballast: wrong byte in page %llu\n", (unsigned long long)page);
        exit(STATUS_WRONG_BYTE);
    }
}

static void pause_at(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.paused", name);
    FILE *file = fopen(path, "we");
    if (!file || fprintf(file, "%d\n", getpid()) < 0 || fclose(file) != 0)
        fail(path);
    snprintf(path, sizeof path, "%s.resume", name);
    while (access(path, F_OK) != 0)
        usleep(PAUSE_POLL_US);
}

static bool take_step(struct ballast *ballast, const char *step)
{
    if (strcmp(step, "huge") == 0)
        madvise(ballast->memory, ballast->pages * ballast->stride, MADV_HUGEPAGE);
    else if (strcmp(step, "write") == 0)
        write_pages(ballast);
    else if (strcmp(step, "scatter") == 0)
        scatter_writes(ballast);
    else if (strcmp(step, "check") == 0)
        check_pages(ballast, ballast->pages, false);
    else if (strcmp(step, "hop") == 0)
        check_pages(ballast, ballast->pages, true);
    else if (strcmp(step, "sample") == 0)
        check_pages(ballast, SAMPLE_PAGES, true);
    else if (strncmp(step, "pause:", strlen("pause:")) == 0)
        pause_at(step + strlen("pause:"));
    else
        return false;
    return true;
}

static int refuse_usage(void)
{
    fputs("usage: ballast [--from malloc|mmap|mprotect] [--span MIB] MIB STEP...\n", stderr);
    return STATUS_CANNOT_RUN;
}

int main(int argc, char **argv)
{
    const char *source = "malloc";
    uint64_t span = 0;
    int next = 1;
    for (; next + 1 < argc && argv[next][0] == '-'; next += 2) {
        if (strcmp(argv[next], "--from") == 0)
            source = argv[next + 1];
        else if (strcmp(argv[next], "--span") == 0)
            span = strtoull(argv[next + 1], NULL, 10) * MIB;
        else
            return refuse_usage();
    }
    uint64_t pages = next < argc ? strtoull(argv[next++], NULL, 10) * (MIB / PAGE_BYTES) : 0;
    if (pages == 0)
        return refuse_usage();

    span = max_u64(span, pages * PAGE_BYTES);
    static struct ballast ballast;
    ballast = (struct ballast){allocate(source, span), pages, page_floor(span / pages), 0};
    for (; next < argc; next++) {
        if (!take_step(&ballast, argv[next]))
            return refuse_usage();
        puts(argv[next]);
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}
