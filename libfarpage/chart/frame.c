#include "chart/frame.h"

enum {
    TICKS_ON_A_PHONE = 4, /* Of more, it shows every other label. */
    LEAST_LABELLED_PERCENT = 25,
    LABEL_DEPTH_PERCENT = 14,
};

const char frame_style_sheet[] =
    "svg { overflow: visible } text { font-size: 12px }\n"
    "text, rect, circle, path, .area { fill: currentColor }\n"
    "line, .series { stroke: currentColor } line.mark { stroke-dasharray: 4 4 }\n"
    "path { shape-rendering: crispEdges } .area { opacity: .13 }\n"
    ".series { fill: none; stroke-width: 1.6; stroke-linejoin: round;\n"
    "  vector-effect: non-scaling-stroke }\n";

double frame_x(const struct frame *frame, double value)
{
    return scale_percent(&frame->x, value);
}

double frame_y(const struct frame *frame, double value)
{
    return 100 - scale_percent(&frame->y, value);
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
    struct frame frame = open_frame(out, "plot", title, x, FRAME_PIXELS);
    frame.y = y;
    for (int tick = 0; tick < scale_tick_count(&y); tick++) {
        char label[QUANTITY_TEXT_BYTES];
        double at = frame_y(&frame, scale_tick(&y, tick, label));
        svg_line(&frame.svg, "grid", 0, at, 100, at);
        svg_text(&frame.svg, "tick", TEXT_LEFT, 0, at, label);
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
    for (int tick = 0; tick < scale_tick_count(&frame->x); tick++) {
        char label[QUANTITY_TEXT_BYTES];
        double at = frame_x(frame, scale_tick(&frame->x, tick, label));
        svg_line(&frame->svg, "grid", at, 0, at, 100);
        svg_text(&frame->svg,
                 tick % 2 && scale_tick_count(&frame->x) > TICKS_ON_A_PHONE ? "tick minor" : "tick",
                 TEXT_BELOW, at, 100, label);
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
        svg_text(&frame->svg, "label", TEXT_CENTRED, left + width / 2, LABEL_DEPTH_PERCENT, label);
}

void legend_key(FILE *out, const char *class, const char *label)
{
    fprintf(out, "<span class=\"key\"><i class=\"%s\"></i>", class);
    markup_escape(out, label);
    fputs("</span>\n", out);
}
