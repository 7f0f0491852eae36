/*
 * usage: server-memory ACTION </proc/PID/maps 3<>/proc/PID/mem
 *
 *   dump     Writes all of the process's writable memory to stdout.
 *   change   Flips one bit in each stored page.
 *   swap     Exchanges the stored pages in pairs.
 *   save     Copies the stored pages to the file `saved`.
 *   restore  Puts those back, wherever another page has been stored since.
 *
 * A stored page is one that looks random, in a mapping of a slab's size at least. The caller opens
 * the files, because Yama may allow that only to an ancestor of the process.
 */

#include "base/units.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MEMORY_DESCRIPTOR = 3,
    /* A random page has 16 on average. */
    MOST_ZEROS = 64,
};

#define SMALLEST_SLAB MIB
/* Leaves out a sanitizer's shadow. A server's --capacity must be no larger. */
#define LARGEST_MAPPING (256 * MIB)

struct page {
    off_t address;
    uint8_t bytes[PAGE_BYTES];
};

/* Each returns whether it has acted on the page. */
typedef bool action(struct page *page);

static FILE *saved;

static bool load(struct page *page)
{
    return pread(MEMORY_DESCRIPTOR, page->bytes, PAGE_BYTES, page->address) == PAGE_BYTES;
}

static bool put(const uint8_t *bytes, off_t address)
{
    return pwrite(MEMORY_DESCRIPTOR, bytes, PAGE_BYTES, address) == PAGE_BYTES;
}

static bool looks_random(const struct page *page)
{
    bool seen[256] = {false};
    unsigned values = 0;
    unsigned zeros = 0;
    for (size_t i = 0; i < PAGE_BYTES && zeros <= MOST_ZEROS; i++) {
        zeros += page->bytes[i] == 0;
        values += !seen[page->bytes[i]];
        seen[page->bytes[i]] = true;
    }
    return zeros <= MOST_ZEROS && values > COUNT_OF(seen) * 9 / 10;
}

static bool dump(struct page *page)
{
    static const uint8_t zeros[PAGE_BYTES];
    return memcmp(page->bytes, zeros, PAGE_BYTES) != 0 &&
           fwrite(page->bytes, PAGE_BYTES, 1, stdout) == 1;
}

static bool change(struct page *page)
{
    page->bytes[page->address / PAGE_BYTES % PAGE_BYTES] ^= 1;
    return put(page->bytes, page->address);
}

static bool swap(struct page *page)
{
    static struct page other;
    if (!other.address) {
        other = *page;
        return false;
    }
    bool swapped = put(other.bytes, page->address) && put(page->bytes, other.address);
    other.address = 0;
    return swapped;
}

static bool save(struct page *page)
{
    return fwrite(page, sizeof *page, 1, saved) == 1;
}

/* Pages come by rising address, and were saved so. */
static bool restore(struct page *page)
{
    static struct page old;
    while (old.address < page->address)
        if (fread(&old, sizeof old, 1, saved) != 1)
            return false;
    return old.address == page->address && memcmp(old.bytes, page->bytes, PAGE_BYTES) != 0 &&
           put(old.bytes, old.address);
}

static unsigned visit_pages(action *act)
{
    unsigned count = 0;
    char line[PAGE_BYTES];
    while (fgets(line, sizeof line, stdin)) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        uint64_t end = strtoull(rest + 1, &rest, 16);
        if (strncmp(rest, " rw", strlen(" rw")) != 0 || end - start > LARGEST_MAPPING ||
            (act != dump && end - start < SMALLEST_SLAB))
            continue;
        for (struct page page = {.address = (off_t)start}; page.address < (off_t)end;
             page.address += PAGE_BYTES)
            count += load(&page) && (act == dump || looks_random(&page)) && act(&page);
    }
    return count;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        action *act;
        const char *file_mode;
    } actions[] = {
        {"dump", dump, NULL}, {"change", change, NULL},   {"swap", swap, NULL},
        {"save", save, "we"}, {"restore", restore, "re"},
    };
    for (size_t i = 0; argc == 2 && i < COUNT_OF(actions); i++) {
        if (strcmp(argv[1], actions[i].name) != 0)
            continue;
        if (actions[i].file_mode && !(saved = fopen("saved", actions[i].file_mode))) {
            perror("saved");
            return EXIT_FAILURE;
        }
        unsigned count = visit_pages(actions[i].act);
        fprintf(stderr, "server-memory: %s: %u pages\n", argv[1], count);
        return count > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    fputs("usage: server-memory ACTION </proc/PID/maps 3<>/proc/PID/mem\n", stderr);
    return EXIT_FAILURE;
}
