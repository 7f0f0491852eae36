#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Shows a member of each result: a text, an integer, or a figure's median. */
struct column {
    const char *heading;
    const char *key;
    bool with_spread;
};

/*
 * `columns` ends with a zeroed one, and the first names the result. Columns that no result has are
 * left out, and so are results that have only the first.
 */
void columns_print(const json_t *results, const struct column *columns);
