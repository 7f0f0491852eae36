#pragma once

#include <stddef.h>
#include <stdio.h>

/* An SVG file of panels, one below the other, that show medians with whiskers. */

struct spread {
    double median;
    double least;
    double most;
};

struct panel_point {
    const char *name;
    struct spread spread;
    int decimals; /* Of the median's label. */
};

enum panel_kind {
    PANEL_BARS,
    PANEL_CURVE, /* The points from left to right, joined by a line. */
};

struct panel {
    const char *heading;
    enum panel_kind kind;
    struct panel_point *points;
    size_t count; /* With none, the panel is left out. */
};

void document_write(FILE *out, const char *title, const char *note, const struct panel *panels,
                    size_t count);
