#include "chart/svg.h"

#include <string.h>

#define LENGTH(name) " " name "=\"%.2f%s\"" /* Takes a number and its unit. */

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
    fprintf(svg->out, "<text class=\"%s\"" LENGTH("x") LENGTH("y"), class, x, svg->unit, y,
            svg->unit);
    fprintf(svg->out, " text-anchor=\"%s\" transform=\"translate(%d %d)\">", places[place].anchor,
            places[place].dx, places[place].dy);
    markup_escape(svg->out, text);
    fputs("</text>\n", svg->out);
}

void svg_line(const struct svg *svg, const char *class, double x1, double y1, double x2, double y2)
{
    fprintf(svg->out,
            "<line class=\"%s\"" LENGTH("x1") LENGTH("y1") LENGTH("x2") LENGTH("y2") "/>\n", class,
            x1, svg->unit, y1, svg->unit, x2, svg->unit, y2, svg->unit);
}

void svg_rect(const struct svg *svg, const char *class, double x, double y, double width,
              double height)
{
    fprintf(svg->out,
            "<rect class=\"%s\"" LENGTH("x") LENGTH("y") LENGTH("width") LENGTH("height") "/>\n",
            class, x, svg->unit, y, svg->unit, width, svg->unit, height, svg->unit);
}

void svg_dot(const struct svg *svg, const char *class, double x, double y)
{
    fprintf(svg->out, "<circle class=\"%s\"" LENGTH("cx") LENGTH("cy") " r=\"3.5\"/>\n", class, x,
            svg->unit, y, svg->unit);
}
