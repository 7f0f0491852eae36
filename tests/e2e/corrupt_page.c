/*
 * usage: corrupt-page PAGE </proc/PID/maps 3<>/proc/PID/mem
 *
 * Flips one bit in every copy that a process holds of a page that ballast has written once. The
 * caller opens the files, because Yama may allow that only to an ancestor of the process.
 */

#include "ballast.h"
#include "base/units.h"
#include "pattern.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MEMORY_DESCRIPTOR = 3,
    NEEDLE_BYTES = 32,
    VICTIM_BYTE = 2000,
};

/* Leaves out a sanitizer's shadow. A server's --capacity must be no larger. */
#define LARGEST_MAPPING GIB

static uint8_t needle[NEEDLE_BYTES];

static unsigned corrupt_range(uint64_t start, uint64_t end)
{
    /* Successive windows overlap by one byte less than the needle, so no match is seen twice. */
    static uint8_t window[MIB + NEEDLE_BYTES - 1];
    unsigned copies = 0;
    for (uint64_t at = start; at < end; at += MIB) {
        ssize_t length =
            pread(MEMORY_DESCRIPTOR, window, min_u64(sizeof window, end - at), (off_t)at);
        uint8_t *found = length > 0 ? memmem(window, (size_t)length, needle, sizeof needle) : NULL;
        for (; found; found = memmem(found + 1, (size_t)(window + length - found - 1), needle,
                                     sizeof needle)) {
            off_t victim = (off_t)at + (found - window) + VICTIM_BYTE;
            uint8_t byte = 0;
            if (pread(MEMORY_DESCRIPTOR, &byte, 1, victim) == 1)
                copies += pwrite(MEMORY_DESCRIPTOR, &(uint8_t){byte ^ 1}, 1, victim) == 1;
        }
    }
    return copies;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: corrupt-page PAGE </proc/PID/maps 3<>/proc/PID/mem\n", stderr);
        return EXIT_FAILURE;
    }
    uint64_t words[NEEDLE_BYTES / sizeof(uint64_t)];
    pattern_fill(words, sizeof words, ballast_seed(strtoull(argv[1], NULL, 10), 1));
    memcpy(needle, words, sizeof needle);

    unsigned copies = 0;
    char line[PAGE_BYTES];
    while (fgets(line, sizeof line, stdin)) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        uint64_t end = strtoull(rest + 1, &rest, 16);
        if (strncmp(rest, " rw-p", strlen(" rw-p")) == 0 && end - start <= LARGEST_MAPPING)
            copies += corrupt_range(start, end);
    }
    if (copies == 0)
        fputs("corrupt-page: the process holds no copy of that page\n", stderr);
    return copies > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
