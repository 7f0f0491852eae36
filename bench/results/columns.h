#pragma once

#include <jansson.h>

enum {
    MAX_COLUMNS = 8
};

enum column_style {
    PLAIN = 0,
    SPREAD = 1, /* The least and the most follow the median. */
    CURVE = 2,  /* Its plot is a line, and not bars. */
};

/* Shows a member of each result: a text, an integer, or a figure's median. */
struct column {
    const char *heading;
    const char *key;
    unsigned style;
    const char *plot; /* The heading of the figure's plot, or NULL for none. */
};

struct table {
    const char *heading;                    /* Over the results' names. */
    struct column columns[MAX_COLUMNS + 1]; /* Ends with a zeroed one. */
};

/* Columns that no result has are left out, and so are results that have none of them. */
void columns_print(const json_t *results, const struct table *table);
