#pragma once

#include <stdio.h>

/* Writes UTF-8 text so that nothing in it becomes markup, in XML or in HTML. */
void markup_escape(FILE *out, const char *text);

/* An <svg> element that its owner has opened. The owner's style sheet defines the classes. */
struct svg {
    FILE *out;
    const char *unit; /* Of every position and size: "" for pixels, or "%". */
};

/* Where a text lies from its point. */
enum text_place {
    TEXT_STARTING,
    TEXT_CENTRED,
    TEXT_LEFT,
    TEXT_RIGHT,
    TEXT_BELOW,
    TEXT_ABOVE,
    TEXT_ABOVE_LEFT,
    TEXT_ABOVE_RIGHT,
};

void svg_text(const struct svg *svg, const char *class, enum text_place place, double x, double y,
              const char *text);
void svg_line(const struct svg *svg, const char *class, double x1, double y1, double x2, double y2);
void svg_rect(const struct svg *svg, const char *class, double x, double y, double width,
              double height);
void svg_dot(const struct svg *svg, const char *class, double x, double y);
