#pragma once

#include <jansson.h>
#include <stdio.h>

enum panel_kind {
    PANEL_BARS,
    PANEL_CURVE, /* The results from left to right, joined by a line. */
};

/* One figure of every result that has it: the median, with a whisker from least to most. */
struct panel {
    const char *heading;
    const char *key;
    enum panel_kind kind;
};

/* Writes one SVG document. `panels` ends with a zeroed one. Empty panels are left out. */
void plot_write(FILE *out, const char *title, const char *conditions, const json_t *results,
                const struct panel *panels);
