/*
 * Preloaded into a small program, this gives it more heap than the smallest budget, so that it and
 * its forks are paged. The heap is checked when the program exits.
 */

#include "pattern.h"

#include <stdlib.h>

enum {
    BALLAST_BYTES = 20 << 20,
    SEED = 6
};

static void *ballast;

__attribute__((constructor)) static void take_on(void)
{
    ballast = malloc(BALLAST_BYTES);
    if (!ballast)
        abort();
    pattern_fill(ballast, BALLAST_BYTES, SEED);
}

__attribute__((destructor)) static void check(void)
{
    if (!pattern_holds(ballast, BALLAST_BYTES, SEED))
        abort();
}
