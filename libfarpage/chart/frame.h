#pragma once

#include "chart/scale.h"
#include "chart/svg.h"

#include <stddef.h>

/*
 * A plot in a page or a document. Positions are percentages of its area, so that it takes any width
 * while its text keeps its size.
 */

enum {
    FRAME_PIXELS = 190 /* The height of one with two scales. */
};

/* Whoever includes it gives each class a `color`. */
extern const char frame_style_sheet[];

struct frame {
    struct svg svg;
    struct scale x;
    struct scale y;
};

struct vertex {
    double x;
    double y;
};

struct frame frame_begin(FILE *out, const char *title, struct scale x, struct scale y);
/* For a plot with no scale up its side. */
struct frame frame_begin_strip(FILE *out, const char *title, struct scale x, int pixels);
void frame_end(const struct frame *frame);
void frame_label_x(const struct frame *frame);

/* Where a value lies, held within the frame. */
double frame_x(const struct frame *frame, double value);
double frame_y(const struct frame *frame, double value);

/* Until a frame_end() of its own, the frame is `width` by `height` units, stretched to fit. */
void frame_begin_stretch(const struct frame *frame, size_t width, size_t height);

/* Joins one or more values by a line, and tints the area under it. */
void frame_series(const struct frame *frame, const char *class, const struct vertex *vertices,
                  size_t count);

/* Shades the values of x about which nothing is known. `label` may be NULL. */
void frame_unknown(const struct frame *frame, double from, double to, const char *label);

/* An entry of the legend that goes before a frame, in HTML. */
void legend_key(FILE *out, const char *class, const char *label);
