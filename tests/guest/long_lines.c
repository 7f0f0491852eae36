/*
 * usage: long-lines write|check MIB
 *
 * Writes MIB of incompressible lines that are nearly in order, or checks that its input is the same
 * lines, sorted. They are few and cheap to make, so that an emulator spends its time on paging.
 */

#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A newline lacks this bit. */
#define NO_NEWLINES UINT64_C(0x2020202020202020)

enum {
    LINE_BYTES = 256 * KIB,
    /* Each run of this many lines is written backwards. A MiB holds a whole number of runs. */
    RUN_LINES = 4,
};

static const char *make_line(uint64_t number)
{
    static uint64_t words[LINE_BYTES / sizeof(uint64_t)];
    uint64_t state = (number + 1) * UINT64_C(0x9e3779b97f4a7c15);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        words[i] = state | NO_NEWLINES;
    }
    char *line = (char *)words;
    line[snprintf(line, LINE_BYTES, "%020" PRIu64, number)] = ' ';
    line[LINE_BYTES - 1] = '\n';
    return line;
}

static int write_lines(uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        if (fwrite(make_line(i ^ (RUN_LINES - 1)), LINE_BYTES, 1, stdout) != 1)
            return EXIT_FAILURE;
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int check_lines(uint64_t count)
{
    static char line[LINE_BYTES];
    uint64_t right = 0;
    while (right < count && fread(line, LINE_BYTES, 1, stdin) == 1 &&
           memcmp(line, make_line(right), LINE_BYTES) == 0)
        right++;
    if (right == count && getchar() == EOF)
        return EXIT_SUCCESS;
    fprintf(stderr, "long-lines: the input differs after %" PRIu64 " of %" PRIu64 " lines\n", right,
            count);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    uint64_t count = argc == 3 ? strtoull(argv[2], NULL, 10) * MIB / LINE_BYTES : 0;
    if (count > 0 && strcmp(argv[1], "write") == 0)
        return write_lines(count);
    if (count > 0 && strcmp(argv[1], "check") == 0)
        return check_lines(count);
    fputs("usage: long-lines write|check MIB\n", stderr);
    return EXIT_FAILURE;
}
