#include "plot.h"

#include "chart/axis.h"
#include "chart/svg.h"
#include "figure.h"

#include <math.h>
#include <string.h>

enum {
    SVG_WIDTH = 860,
    MARGIN = 20,
    TITLE_HEIGHT = 52,
    NOTE_HEIGHT = 15,
    NOTE_BYTES = 120, /* What fits on a line. */
    HEADING_HEIGHT = 34,
    AXIS_HEIGHT = 26,
    BAR_PITCH = 22,
    BAR_HALF_HEIGHT = 8,
    BARS_LEFT = 200,
    BARS_WIDTH = SVG_WIDTH - BARS_LEFT - 80,
    CURVE_HEIGHT = 210,
    CURVE_HEADROOM = 16, /* For the label of the highest point. */
    CURVE_LEFT = 76,
    CURVE_WIDTH = SVG_WIDTH - CURVE_LEFT - MARGIN,
    WHISKER_HALF_CAP = 3,
    BASELINE_DROP = 4, /* Centres a line of text on a height. */
    MOST_STEPS = 6,
    LABEL_BYTES = 32,
};

static const char style_sheet[] =
    "text { font-family: sans-serif; font-size: 12px; fill: #1f2933 }\n"
    ".paper { fill: #fff }\n"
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

/* What a panel has to hold. */
struct extent {
    struct axis axis;
    int points;
};

static struct extent measure(const json_t *results, const char *key)
{
    int points = 0;
    double most = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        struct spread spread;
        if (figure_get(json_array_get(results, i), key, &spread)) {
            most = fmax(most, spread.most);
            points++;
        }
    }
    return (struct extent){axis_fit(most, MOST_STEPS), points};
}

static void label_tick(const struct svg *svg, const char *class, double x, double y, double value)
{
    char label[LABEL_BYTES];
    snprintf(label, sizeof label, "%.10g", value);
    svg_text(svg, class, x, y, label);
}

static void label_value(const struct svg *svg, const char *class, double x, double y, double value)
{
    char label[LABEL_BYTES];
    snprintf(label, sizeof label, "%.*f", figure_decimals(value), value);
    svg_text(svg, class, x, y, label);
}

static const char *name_of(const json_t *result)
{
    return json_string_value(json_object_get(result, "name"));
}

static void draw_bars(const struct svg *svg, const json_t *results, const char *key,
                      const struct extent *extent, double top)
{
    const struct axis *axis = &extent->axis;
    double bottom = top + extent->points * BAR_PITCH;
    for (int tick = 0; tick <= axis->steps; tick++) {
        double x = BARS_LEFT + BARS_WIDTH * axis_fraction(axis, tick * axis->step);
        svg_line(svg, "grid", x, top, x, bottom);
        label_tick(svg, "centre", x, bottom + NOTE_HEIGHT, tick * axis->step);
    }
    int drawn = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        struct spread spread;
        if (!figure_get(result, key, &spread))
            continue;
        double y = top + (drawn++ + 0.5) * BAR_PITCH;
        double least = BARS_LEFT + BARS_WIDTH * axis_fraction(axis, spread.least);
        double most = BARS_LEFT + BARS_WIDTH * axis_fraction(axis, spread.most);
        svg_text(svg, "right", BARS_LEFT - 8, y + BASELINE_DROP, name_of(result));
        svg_rect(svg, "bar", BARS_LEFT, y - BAR_HALF_HEIGHT,
                 BARS_WIDTH * axis_fraction(axis, spread.median), 2 * BAR_HALF_HEIGHT);
        svg_line(svg, "spread", least, y, most, y);
        svg_line(svg, "spread", least, y - WHISKER_HALF_CAP, least, y + WHISKER_HALF_CAP);
        svg_line(svg, "spread", most, y - WHISKER_HALF_CAP, most, y + WHISKER_HALF_CAP);
        label_value(svg, "left", most + 6, y + BASELINE_DROP, spread.median);
    }
}

static void draw_curve(const struct svg *svg, const json_t *results, const char *key,
                       const struct extent *extent, double top)
{
    const struct axis *axis = &extent->axis;
    double bottom = top + CURVE_HEADROOM + CURVE_HEIGHT;
    for (int tick = 0; tick <= axis->steps; tick++) {
        double y = bottom - CURVE_HEIGHT * axis_fraction(axis, tick * axis->step);
        svg_line(svg, "grid", CURVE_LEFT, y, CURVE_LEFT + CURVE_WIDTH, y);
        label_tick(svg, "right", CURVE_LEFT - 8, y + BASELINE_DROP, tick * axis->step);
    }
    double pitch = (double)CURVE_WIDTH / extent->points;
    double last_y = 0;
    int drawn = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        struct spread spread;
        if (!figure_get(result, key, &spread))
            continue;
        double x = CURVE_LEFT + (drawn + 0.5) * pitch;
        double y = bottom - CURVE_HEIGHT * axis_fraction(axis, spread.median);
        double least = bottom - CURVE_HEIGHT * axis_fraction(axis, spread.least);
        double most = bottom - CURVE_HEIGHT * axis_fraction(axis, spread.most);
        if (drawn++ > 0)
            svg_line(svg, "curve", x - pitch, last_y, x, y);
        last_y = y;
        svg_line(svg, "spread", x, least, x, most);
        svg_line(svg, "spread", x - WHISKER_HALF_CAP, least, x + WHISKER_HALF_CAP, least);
        svg_line(svg, "spread", x - WHISKER_HALF_CAP, most, x + WHISKER_HALF_CAP, most);
        svg_dot(svg, "point", x, y);
        label_value(svg, "centre", x, most - 8, spread.median);
        svg_text(svg, "centre", x, bottom + NOTE_HEIGHT + 2, name_of(result));
    }
}

static int height_of(const struct panel *panel, const struct extent *extent)
{
    int body =
        panel->kind == PANEL_BARS ? extent->points * BAR_PITCH : CURVE_HEADROOM + CURVE_HEIGHT;
    return extent->points > 0 ? HEADING_HEIGHT + body + AXIS_HEIGHT : 0;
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

static void begin_document(const struct svg *svg, const char *title, int height)
{
    fprintf(svg->out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" role=\"img\">\n<title>",
            SVG_WIDTH, height, SVG_WIDTH, height);
    markup_escape(svg->out, title);
    fprintf(svg->out, "</title>\n<style>\n%s</style>\n", style_sheet);
    svg_rect(svg, "paper", 0, 0, SVG_WIDTH, height);
}

void plot_write(FILE *out, const char *title, const char *conditions, const json_t *results,
                const struct panel *panels)
{
    int height = TITLE_HEIGHT;
    for (const char *rest = conditions; *rest; rest += first_line_bytes(rest))
        height += NOTE_HEIGHT;
    for (const struct panel *panel = panels; panel->key; panel++) {
        struct extent extent = measure(results, panel->key);
        height += height_of(panel, &extent);
    }
    const struct svg *svg = &(struct svg){.out = out, .unit = ""};
    begin_document(svg, title, height);
    svg_text(svg, "title", MARGIN, TITLE_HEIGHT - 22, title);

    int top = TITLE_HEIGHT;
    for (const char *rest = conditions; *rest; rest += first_line_bytes(rest)) {
        char line[NOTE_BYTES + 1];
        snprintf(line, sizeof line, "%.*s", (int)first_line_bytes(rest), rest);
        svg_text(svg, "note", MARGIN, top, line);
        top += NOTE_HEIGHT;
    }
    for (const struct panel *panel = panels; panel->key; panel++) {
        struct extent extent = measure(results, panel->key);
        if (extent.points == 0)
            continue;
        svg_text(svg, "heading", MARGIN, top + HEADING_HEIGHT - 12, panel->heading);
        (panel->kind == PANEL_BARS ? draw_bars : draw_curve)(svg, results, panel->key, &extent,
                                                             top + HEADING_HEIGHT);
        top += height_of(panel, &extent);
    }
    fputs("</svg>\n", out);
}
