#pragma once

#include <stdbool.h>

enum {
    /* The kernel keeps 128 bytes of a pattern, and none grows more than threefold. */
    PATTERN_BYTES = 128,
    PATTERN_GLOB_BYTES = 4 * PATTERN_BYTES
};

/*
 * A glob for every file name that a kernel.core_pattern can give, but for the ".PID" that
 * kernel.core_uses_pid may append. False if cores go to a crash handler.
 */
bool pattern_to_glob(const char pattern[PATTERN_BYTES], char glob[PATTERN_GLOB_BYTES]);
