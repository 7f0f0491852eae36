#include "chart/frame.h"

#include "base/quantity.h"
#include "base/units.h"
#include "chart/axis.h"

#include <math.h>

enum {
    MOST_STEPS = 7,
    TICKS_ON_A_PHONE = 4, /* Of more, it shows every other label. */
    MOST_UNITS = 7,
    PLOT_PIXELS = 190,
    LEAST_LABELLED_PERCENT = 25,
    LABEL_DEPTH_PERCENT = 14,
};

struct unit {
    double size;
    const char *suffix;
};

static const struct unit units[][MOST_UNITS] = {
    [SCALE_BYTES] = {{1, " B"},
                     {0x1p10, " KiB"},
                     {0x1p20, " MiB"},
                     {0x1p30, " GiB"},
                     {0x1p40, " TiB"},
                     {0x1p50, " PiB"}},
    [SCALE_COUNT] = {{1, ""}, {1e3, "k"}, {1e6, "M"}, {1e9, "G"}},
    [SCALE_TIME] = {{1, " ns"},
                    {1e3, " us"},
                    {1e6, " ms"},
                    {1e9, " s"},
                    {60e9, " min"},
                    {3600e9, " h"},
                    {86400e9, " d"}},
    [SCALE_PERCENT] = {{1, "%"}},
    [SCALE_FACTOR] = {{1, "\u00d7"}},
};

struct scale scale_exact(enum scale_kind kind, double most)
{
    most = fmax(most, 1);
    const struct unit *unit = units[kind];
    while (unit + 1 < units[kind] + MOST_UNITS && unit[1].suffix && most >= 2 * unit[1].size)
        unit++;
    return (struct scale){
        .kind = kind,
        .most = most,
        .step = axis_fit(most / unit->size, MOST_STEPS).step * unit->size,
        .unit = unit->size,
        .suffix = unit->suffix,
    };
}

struct scale scale_rounded(enum scale_kind kind, double most)
{
    struct scale scale = scale_exact(kind, most);
    scale.most = ceil(scale.most / scale.step) * scale.step;
    return scale;
}

struct scale scale_decades(uint64_t least, uint64_t most)
{
    double first = floor(log10((double)max_u64(least, 1)));
    double last = fmax(floor(log10((double)max_u64(most, 1))), first) + 1;
    return (struct scale){.kind = SCALE_DECADES,
                          .least = first,
                          .most = last,
                          .step = ceil((last - first) / MOST_STEPS)};
}

static int tick_count(const struct scale *scale)
{
    /* A tick at the very end must survive rounding. */
    return 1 + (int)((scale->most - scale->least) / scale->step + 1e-9);
}

static double tick_at(const struct scale *scale, int tick, char label[QUANTITY_TEXT_BYTES])
{
    double value = scale->least + tick * scale->step;
    if (scale->kind == SCALE_DECADES)
        duration_format((uint64_t)fmin(round(pow(10, value)), 0x1p63), label);
    else
        snprintf(label, QUANTITY_TEXT_BYTES, "%g%s", value / scale->unit,
                 tick > 0 ? scale->suffix : "");
    return value;
}

static double percent_of(const struct scale *scale, double value)
{
    return 100 * fmin(fmax((value - scale->least) / (scale->most - scale->least), 0), 1);
}

double frame_x(const struct frame *frame, double value)
{
    return percent_of(&frame->x, value);
}

double frame_y(const struct frame *frame, double value)
{
    return 100 - percent_of(&frame->y, value);
}

static struct frame open_frame(FILE *out, const char *class, const char *title, struct scale x,
                               int pixels)
{
    fprintf(out, "<svg class=\"%s\" height=\"%d\" role=\"img\" aria-label=\"", class, pixels);
    markup_escape(out, title);
    fputs("\">\n", out);
    return (struct frame){.svg = {.out = out, .unit = "%"}, .x = x};
}

struct frame frame_begin(FILE *out, const char *title, struct scale x, struct scale y)
{
    struct frame frame = open_frame(out, "plot", title, x, PLOT_PIXELS);
    frame.y = y;
    for (int tick = 0; tick < tick_count(&y); tick++) {
        char label[QUANTITY_TEXT_BYTES];
        double at = frame_y(&frame, tick_at(&y, tick, label));
        svg_line(&frame.svg, "grid", 0, at, 100, at);
        svg_text(&frame.svg, "y", 0, at, label);
    }
    frame_label_x(&frame);
    return frame;
}

struct frame frame_begin_strip(FILE *out, const char *title, struct scale x, int pixels)
{
    struct frame frame = open_frame(out, "strip", title, x, pixels);
    svg_rect(&frame.svg, "ground", 0, 0, 100, 100);
    return frame;
}

void frame_end(const struct frame *frame)
{
    fputs("</svg>\n", frame->svg.out);
}

void frame_label_x(const struct frame *frame)
{
    for (int tick = 0; tick < tick_count(&frame->x); tick++) {
        char label[QUANTITY_TEXT_BYTES];
        double at = frame_x(frame, tick_at(&frame->x, tick, label));
        svg_line(&frame->svg, "grid", at, 0, at, 100);
        svg_text(&frame->svg,
                 tick % 2 && tick_count(&frame->x) > TICKS_ON_A_PHONE ? "x minor" : "x", at, 100,
                 label);
    }
}

void frame_begin_stretch(const struct frame *frame, size_t width, size_t height)
{
    fprintf(frame->svg.out, "<svg viewBox=\"0 0 %zu %zu\" preserveAspectRatio=\"none\">\n", width,
            height);
}

static void write_points(const struct frame *frame, const struct vertex *vertices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fprintf(frame->svg.out, " %.2f,%.2f", frame_x(frame, vertices[i].x),
                frame_y(frame, vertices[i].y));
}

void frame_series(const struct frame *frame, const char *class, const struct vertex *vertices,
                  size_t count)
{
    FILE *out = frame->svg.out;
    frame_begin_stretch(frame, 100, 100);
    fprintf(out, "<polygon class=\"area %s\" points=\"%.2f,100", class,
            frame_x(frame, vertices[0].x));
    write_points(frame, vertices, count);
    fprintf(out, " %.2f,100\"/>\n<polyline class=\"series %s\" points=\"",
            frame_x(frame, vertices[count - 1].x), class);
    write_points(frame, vertices, count);
    fputs("\"/>\n", out);
    frame_end(frame);
}

void frame_unknown(const struct frame *frame, double from, double to, const char *label)
{
    double left = frame_x(frame, from);
    double width = frame_x(frame, to) - left;
    svg_rect(&frame->svg, "unknown", left, 0, width, 100);
    if (label && width >= LEAST_LABELLED_PERCENT)
        svg_text(&frame->svg, "centre", left + width / 2, LABEL_DEPTH_PERCENT, label);
}

void legend_key(FILE *out, const char *class, const char *label)
{
    fprintf(out, "<span class=\"key\"><i class=\"%s\"></i>", class);
    markup_escape(out, label);
    fputs("</span>\n", out);
}
