/*
 * Criterion maps memory for its workers at 0x200000000000 + 16 MiB * rand_r(), and crashes where
 * that is ThreadSanitizer's. This steers it to the start of the range left to the program, below
 * any executable. Tests therefore must not take random numbers from rand_r.
 */
#include <stdlib.h>

enum {
    FIRST_PLACE = (0x550000000000 - 0x200000000000) >> 24,
    PLACES = 4096,
};

__attribute__((visibility("default"))) int rand_r(unsigned *seed)
{
    return FIRST_PLACE + (int)(++*seed % PLACES);
}
