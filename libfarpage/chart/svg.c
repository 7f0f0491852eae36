#include "chart/svg.h"

#include <string.h>

/* XML has no way to write most control characters, nor U+FFFE and U+FFFF. */
void markup_escape(FILE *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (strncmp(at, "\xef\xbf\xbe", 3) == 0 || strncmp(at, "\xef\xbf\xbf", 3) == 0) {
            fputc('?', out);
            at += 2;
        } else if (strchr("<>&\"'", *at)) {
            fprintf(out, "&#%d;", *at);
        } else {
            fputc((unsigned char)*at < ' ' ? '?' : *at, out);
        }
    }
}

static void open_element(const struct svg *svg, const char *name, const char *class)
{
    fprintf(svg->out, "<%s class=\"%s\"", name, class);
}

static void write_length(const struct svg *svg, const char *name, double length)
{
    fprintf(svg->out, " %s=\"%.2f%s\"", name, length, svg->unit);
}

void svg_text(const struct svg *svg, const char *class, enum text_place place, double x, double y,
              const char *text)
{
    /* Not in the style sheet, where only browsers can shift a text. */
    static const struct {
        const char *anchor;
        int dx, dy;
    } places[] = {
        [TEXT_STARTING] = {"start", 0, 0},  [TEXT_CENTRED] = {"middle", 0, 0},
        [TEXT_LEFT] = {"end", -7, 4},       [TEXT_RIGHT] = {"start", 7, 4},
        [TEXT_BELOW] = {"middle", 0, 17},   [TEXT_ABOVE] = {"middle", 0, -8},
        [TEXT_ABOVE_LEFT] = {"end", 2, -5}, [TEXT_ABOVE_RIGHT] = {"start", 2, -5},
    };
    open_element(svg, "text", class);
    write_length(svg, "x", x);
    write_length(svg, "y", y);
    fprintf(svg->out, " text-anchor=\"%s\" transform=\"translate(%d %d)\">", places[place].anchor,
            places[place].dx, places[place].dy);
    markup_escape(svg->out, text);
    fputs("</text>\n", svg->out);
}

void svg_line(const struct svg *svg, const char *class, double x1, double y1, double x2, double y2)
{
    open_element(svg, "line", class);
    write_length(svg, "x1", x1);
    write_length(svg, "y1", y1);
    write_length(svg, "x2", x2);
    write_length(svg, "y2", y2);
    fputs("/>\n", svg->out);
}

void svg_rect(const struct svg *svg, const char *class, double x, double y, double width,
              double height)
{
    open_element(svg, "rect", class);
    write_length(svg, "x", x);
    write_length(svg, "y", y);
    write_length(svg, "width", width);
    write_length(svg, "height", height);
    fputs("/>\n", svg->out);
}

void svg_dot(const struct svg *svg, const char *class, double x, double y)
{
    open_element(svg, "circle", class);
    write_length(svg, "cx", x);
    write_length(svg, "cy", y);
    fputs(" r=\"3.5\"/>\n", svg->out);
}
