#include "svg.h"

#include <string.h>

static const char *const style_names[] = {
    [SVG_TITLE] = "title",    [SVG_HEADING] = "heading", [SVG_NOTE] = "note",
    [SVG_FROM_LEFT] = "left", [SVG_CENTRED] = "centre",  [SVG_FROM_RIGHT] = "right",
};

static const char style_sheet[] =
    "text { font-family: sans-serif; font-size: 12px; fill: #1f2933 }\n"
    ".title { font-size: 17px; font-weight: bold }\n"
    ".heading { font-size: 13px; font-weight: bold }\n"
    ".note { font-family: monospace; font-size: 11px; fill: #52606d }\n"
    ".centre { text-anchor: middle }\n"
    ".right { text-anchor: end }\n"
    ".grid { stroke: #dde2e8 }\n"
    ".bar { fill: #7fb0dc }\n"
    ".spread { stroke: #1f2933; stroke-width: 1.2 }\n"
    ".curve { stroke: #2b6cb0; stroke-width: 2 }\n"
    ".point { fill: #2b6cb0 }\n";

/* XML has no way to write most control characters, nor U+FFFE and U+FFFF. */
static void write_escaped(FILE *out, const char *text)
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

void svg_begin(FILE *out, const char *title, int height)
{
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" role=\"img\">\n<title>",
            SVG_WIDTH, height, SVG_WIDTH, height);
    write_escaped(out, title);
    fprintf(out, "</title>\n<style>\n%s</style>\n", style_sheet);
    fprintf(out, "<rect width=\"%d\" height=\"%d\" fill=\"#fff\"/>\n", SVG_WIDTH, height);
}

void svg_end(FILE *out)
{
    fputs("</svg>\n", out);
}

void svg_text(FILE *out, enum svg_style style, double x, double y, const char *text)
{
    fprintf(out, "<text class=\"%s\" x=\"%.1f\" y=\"%.1f\">", style_names[style], x, y);
    write_escaped(out, text);
    fputs("</text>\n", out);
}

void svg_line(FILE *out, const char *class, double x1, double y1, double x2, double y2)
{
    fprintf(out, "<line class=\"%s\" x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\"/>\n", class,
            x1, y1, x2, y2);
}
