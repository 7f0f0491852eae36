#pragma once

#include <stdio.h>

enum {
    SVG_WIDTH = 860
};

/* The classes that the document's style sheet gives to text. */
enum svg_style {
    SVG_TITLE,
    SVG_HEADING,
    SVG_NOTE,
    SVG_FROM_LEFT,
    SVG_CENTRED,
    SVG_FROM_RIGHT,
};

/* Shapes may have the classes "grid", "bar", "spread", "curve" and "point". */
void svg_begin(FILE *out, const char *title, int height);
void svg_end(FILE *out);

/* `text` is UTF-8, and is shown as it is: nothing in it becomes markup. */
void svg_text(FILE *out, enum svg_style style, double x, double y, const char *text);
void svg_line(FILE *out, const char *class, double x1, double y1, double x2, double y2);
