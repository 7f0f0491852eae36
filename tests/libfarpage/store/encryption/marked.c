/*
 * usage: marked MIB MARKER
 *
 * Starts every page of its heap with MARKER. Half of them compress, to all sorts of lengths. It
 * rewrites pages at random, which leaves gaps to compact, and then pauses as ballast's step
 * pause:written does. At the end it verifies every page.
 */

#include "base/units.h"
#include "pattern.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PAUSE_POLL_US = 10000
};

struct page {
    uint64_t words[PAGE_BYTES / sizeof(uint64_t)];
};

/* Its last word is its seed. */
static struct page render(const char *marker, uint64_t seed)
{
    struct page page = {0};
    pattern_fill(&page, seed % 2 ? sizeof page : seed % sizeof page, seed);
    memcpy(&page, marker, strnlen(marker, sizeof page));
    page.words[COUNT_OF(page.words) - 1] = seed;
    return page;
}

static bool pause_when_written(void)
{
    FILE *file = fopen("written.paused", "we");
    if (!file)
        return false;
    fprintf(file, "%d\n", getpid());
    fclose(file);
    while (access("written.resume", F_OK) != 0)
        usleep(PAUSE_POLL_US);
    return true;
}

int main(int argc, char **argv)
{
    size_t count = argc == 3 ? strtoull(argv[1], NULL, 10) * (MIB / PAGE_BYTES) : 0;
    struct page *pages = count ? aligned_alloc(PAGE_BYTES, count * PAGE_BYTES) : NULL;
    if (!pages) {
        fputs("usage: marked MIB MARKER\n", stderr);
        return EXIT_FAILURE;
    }
    uint64_t random = 1;
    for (size_t i = 0; i < 2 * count; i++) {
        size_t index = i < count ? i : pattern_random(&random) % count;
        pages[index] = render(argv[2], pattern_random(&random));
    }

    bool holds = pause_when_written();
    for (size_t i = 0; holds && i < count; i++) {
        struct page expected = render(argv[2], pages[i].words[COUNT_OF(expected.words) - 1]);
        holds = memcmp(&pages[i], &expected, sizeof expected) == 0;
    }
    free(pages);
    puts(holds ? "every page holds" : "wrong byte");
    return holds ? EXIT_SUCCESS : EXIT_FAILURE;
}
