#include "chart/document.h"

#include "base/text.h"
#include "chart/frame.h"

#include <math.h>
#include <string.h>

/* In pixels. */
enum {
    WIDTH = 860,
    MARGIN = 20,
    TITLE_HEIGHT = 52,
    NOTE_HEIGHT = 15,
    HEADING_HEIGHT = 44,
    AXIS_HEIGHT = 26,
    BAR_PITCH = 22,
    BARS_LEFT = 200,
    CURVE_LEFT = 76,
    FRAME_RIGHT = WIDTH - 80,
};

enum {
    NOTE_BYTES = 120 /* What fits on a line. */
};

static const char style_sheet[] = "svg { font-family: sans-serif; color: #1f2933 }\n"
                                  ".paper, .ground { color: #fff } .grid { color: #dde2e8 }\n"
                                  ".bar { color: #7fb0dc } .note, .tick { color: #52606d }\n"
                                  ".curve { color: #2b6cb0; stroke-width: 2 }\n"
                                  ".title { font-size: 17px; font-weight: bold }\n"
                                  ".heading { font-size: 13px; font-weight: bold }\n"
                                  ".note { font-family: monospace; font-size: 11px }\n";

static struct scale scale_of_values(const struct panel *panel)
{
    double most = 0;
    for (size_t i = 0; i < panel->count; i++)
        most = fmax(most, panel->points[i].spread.most);
    return scale_rounded(SCALE_COUNT, most);
}

static void label_median(const struct frame *frame, enum text_place place, double x, double y,
                         const struct panel_point *point)
{
    svg_text(&frame->svg, "label", place, x, y,
             SHORT_TEXT("%.*f", point->decimals, point->spread.median));
}

static int frame_height(const struct panel *panel)
{
    return panel->kind == PANEL_BARS ? (int)panel->count * BAR_PITCH : FRAME_PIXELS;
}

static void draw_bars(FILE *out, const struct panel *panel)
{
    struct frame frame =
        frame_begin_strip(out, panel->heading, scale_of_values(panel), frame_height(panel));
    frame_label_x(&frame);
    double pitch = 100 / (double)panel->count;
    for (size_t i = 0; i < panel->count; i++) {
        const struct panel_point *point = &panel->points[i];
        double y = ((double)i + 0.5) * pitch;
        double most = frame_x(&frame, point->spread.most);
        svg_text(&frame.svg, "label", TEXT_LEFT, 0, y, point->name);
        svg_rect(&frame.svg, "bar", 0, y - pitch / 3, frame_x(&frame, point->spread.median),
                 2 * pitch / 3);
        svg_line(&frame.svg, "whisker", frame_x(&frame, point->spread.least), y, most, y);
        label_median(&frame, TEXT_RIGHT, most, y, point);
    }
    frame_end(&frame);
}

static void draw_curve(FILE *out, const struct panel *panel)
{
    struct frame frame =
        frame_begin(out, panel->heading, scale_exact(SCALE_CATEGORIES, (double)panel->count),
                    scale_of_values(panel));
    for (size_t i = 0; i < panel->count; i++) {
        const struct panel_point *point = &panel->points[i];
        double x = frame_x(&frame, (double)i + 0.5);
        double y = frame_y(&frame, point->spread.median);
        double most = frame_y(&frame, point->spread.most);
        svg_text(&frame.svg, "label", TEXT_BELOW, x, 100, point->name);
        /* Not frame_series(), whose stretched line only browsers keep thin. */
        if (i > 0)
            svg_line(&frame.svg, "curve", frame_x(&frame, (double)i - 0.5),
                     frame_y(&frame, point[-1].spread.median), x, y);
        svg_dot(&frame.svg, "curve", x, y);
        svg_line(&frame.svg, "whisker", x, frame_y(&frame, point->spread.least), x, most);
        label_median(&frame, TEXT_ABOVE, x, most, point);
    }
    frame_end(&frame);
}

static int panel_height(const struct panel *panel)
{
    return panel->count > 0 ? HEADING_HEIGHT + frame_height(panel) + AXIS_HEIGHT : 0;
}

static void draw_panel(const struct svg *svg, const struct panel *panel, int top)
{
    int left = panel->kind == PANEL_BARS ? BARS_LEFT : CURVE_LEFT;
    svg_text(svg, "heading", TEXT_STARTING, MARGIN, top + HEADING_HEIGHT / 2.0, panel->heading);
    fprintf(svg->out, "<svg x=\"%d\" y=\"%d\" width=\"%d\">\n", left, top + HEADING_HEIGHT,
            FRAME_RIGHT - left);
    (panel->kind == PANEL_BARS ? draw_bars : draw_curve)(svg->out, panel);
    fputs("</svg>\n", svg->out);
}

/* Breaks after a space if there is one, and never inside a character. */
static size_t first_line_bytes(const char *text)
{
    size_t length = strnlen(text, NOTE_BYTES);
    if (!text[length])
        return length;
    const char *space = memrchr(text, ' ', length);
    if (space)
        return (size_t)(space + 1 - text);
    while (length > 1 && ((unsigned char)text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

void document_write(FILE *out, const char *title, const char *note, const struct panel *panels,
                    size_t count)
{
    int height = TITLE_HEIGHT;
    for (const char *rest = note; *rest; rest += first_line_bytes(rest))
        height += NOTE_HEIGHT;
    for (size_t i = 0; i < count; i++)
        height += panel_height(&panels[i]);
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" role=\"img\">\n<title>",
            WIDTH, height, WIDTH, height);
    markup_escape(out, title);
    fprintf(out, "</title>\n<style>\n%s%s</style>\n", frame_style_sheet, style_sheet);
    const struct svg *svg = &(struct svg){.out = out, .unit = ""};
    svg_rect(svg, "paper", 0, 0, WIDTH, height);
    svg_text(svg, "title", TEXT_STARTING, MARGIN, TITLE_HEIGHT - 22, title);

    int top = TITLE_HEIGHT;
    for (const char *rest = note; *rest; rest += first_line_bytes(rest)) {
        char line[NOTE_BYTES + 1];
        snprintf(line, sizeof line, "%.*s", (int)first_line_bytes(rest), rest);
        svg_text(svg, "note", TEXT_STARTING, MARGIN, top, line);
        top += NOTE_HEIGHT;
    }
    for (size_t i = 0; i < count; top += panel_height(&panels[i++]))
        if (panels[i].count > 0)
            draw_panel(svg, &panels[i], top);
    fputs("</svg>\n", out);
}
