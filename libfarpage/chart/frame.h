#pragma once

#include "chart/svg.h"

#include <stddef.h>
#include <stdint.h>

/*
 * A plot on the page. Positions are percentages of its area, so that it takes any width while its
 * text keeps its size.
 */

enum scale_kind {
    SCALE_BYTES,
    SCALE_COUNT,
    SCALE_TIME,    /* In nanoseconds. */
    SCALE_DECADES, /* The logarithm of a time. */
    SCALE_PERCENT,
    SCALE_FACTOR,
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

/* Shades the values of x about which the recording knows nothing. `label` may be NULL. */
void frame_unknown(const struct frame *frame, double from, double to, const char *label);

/* An entry of the legend that goes before a frame. */
void legend_key(FILE *out, const char *class, const char *label);
