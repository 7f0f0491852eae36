#pragma once

#include "base/quantity.h"
#include "summary.h"

enum {
    MOST_FACTS = 16,
    MOST_CAVEATS = 5,
    SENTENCE_BYTES = 400,
    FORECAST_COLUMNS = 5,
};

struct fact {
    const char *label;
    char value[RECORDED_TEXT_BYTES];
};

/* A summary in words, for the terminal and the page alike. Any of it may look like markup. */
struct description {
    const char *headline;
    char reason[SENTENCE_BYTES];
    char caveats[MOST_CAVEATS][SENTENCE_BYTES];
    size_t caveat_count;
    struct fact facts[MOST_FACTS];
    size_t fact_count;
    /* Headings, then a row for each point of the curve. */
    char forecast[1 + CURVE_POINTS][FORECAST_COLUMNS][QUANTITY_TEXT_BYTES];
    size_t forecast_rows;
    char unknown[SENTENCE_BYTES]; /* What the curve leaves out. */
    const char *rise;             /* Why the curve rises, or NULL if it does not. */
};

void description_make(struct description *description, const struct summary *summary);
