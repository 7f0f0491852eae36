#pragma once

#include "base/quantity.h"

#include <stdint.h>

enum scale_kind {
    SCALE_BYTES,
    SCALE_COUNT,
    SCALE_TIME,    /* In nanoseconds. */
    SCALE_DECADES, /* The logarithm of a time. */
    SCALE_PERCENT,
    SCALE_FACTOR,
    SCALE_CATEGORIES, /* It has no ticks. */
};

struct scale {
    enum scale_kind kind;
    double least;
    double most;
    double step;
    double unit; /* What 1 in a label stands for. */
    const char *suffix;
};

/* From zero to exactly `most`, or to the first tick that reaches it. */
struct scale scale_exact(enum scale_kind kind, double most);
struct scale scale_rounded(enum scale_kind kind, double most);
/* Whole powers of ten around these times. */
struct scale scale_decades(uint64_t least, uint64_t most);

int scale_tick_count(const struct scale *scale);
/* Returns the tick's value. */
double scale_tick(const struct scale *scale, int tick, char label[QUANTITY_TEXT_BYTES]);
/* Where a value lies, from 0 to 100. */
double scale_percent(const struct scale *scale, double value);
