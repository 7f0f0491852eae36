#include "plot.h"

#include "figure.h"
#include "svg.h"

#include <math.h>
#include <string.h>

enum {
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

/* From zero, in round steps. */
struct axis {
    double step;
    int steps;
    int points;
};

static struct axis fit_axis(const json_t *results, const char *key)
{
    struct axis axis = {0};
    double most = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        struct spread spread;
        if (figure_get(json_array_get(results, i), key, &spread)) {
            most = fmax(most, spread.most);
            axis.points++;
        }
    }
    most = most > 0 ? most : 1;
    double decade = pow(10, floor(log10(most / MOST_STEPS)));
    double needed = most / MOST_STEPS / decade;
    axis.step = decade * (needed <= 2 ? 2 : needed <= 5 ? 5 : 10);
    axis.steps = (int)ceil(most / axis.step);
    return axis;
}

static double fraction_of(const struct axis *axis, double value)
{
    return value / (axis->step * axis->steps);
}

static void label_tick(FILE *out, enum svg_style style, double x, double y, double value)
{
    char label[LABEL_BYTES];
    snprintf(label, sizeof label, "%.10g", value);
    svg_text(out, style, x, y, label);
}

static void label_value(FILE *out, enum svg_style style, double x, double y, double value)
{
    char label[LABEL_BYTES];
    snprintf(label, sizeof label, "%.*f", figure_decimals(value), value);
    svg_text(out, style, x, y, label);
}

static const char *name_of(const json_t *result)
{
    return json_string_value(json_object_get(result, "name"));
}

static void draw_bars(FILE *out, const json_t *results, const char *key, const struct axis *axis,
                      double top)
{
    double bottom = top + axis->points * BAR_PITCH;
    for (int tick = 0; tick <= axis->steps; tick++) {
        double x = BARS_LEFT + BARS_WIDTH * fraction_of(axis, tick * axis->step);
        svg_line(out, "grid", x, top, x, bottom);
        label_tick(out, SVG_CENTRED, x, bottom + NOTE_HEIGHT, tick * axis->step);
    }
    int drawn = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        struct spread spread;
        if (!figure_get(result, key, &spread))
            continue;
        double y = top + (drawn++ + 0.5) * BAR_PITCH;
        double least = BARS_LEFT + BARS_WIDTH * fraction_of(axis, spread.least);
        double most = BARS_LEFT + BARS_WIDTH * fraction_of(axis, spread.most);
        svg_text(out, SVG_FROM_RIGHT, BARS_LEFT - 8, y + BASELINE_DROP, name_of(result));
        fprintf(out, "<rect class=\"bar\" x=\"%d\" y=\"%.1f\" width=\"%.1f\" height=\"%d\"/>\n",
                BARS_LEFT, y - BAR_HALF_HEIGHT, BARS_WIDTH * fraction_of(axis, spread.median),
                2 * BAR_HALF_HEIGHT);
        svg_line(out, "spread", least, y, most, y);
        svg_line(out, "spread", least, y - WHISKER_HALF_CAP, least, y + WHISKER_HALF_CAP);
        svg_line(out, "spread", most, y - WHISKER_HALF_CAP, most, y + WHISKER_HALF_CAP);
        label_value(out, SVG_FROM_LEFT, most + 6, y + BASELINE_DROP, spread.median);
    }
}

static void draw_curve(FILE *out, const json_t *results, const char *key, const struct axis *axis,
                       double top)
{
    double bottom = top + CURVE_HEADROOM + CURVE_HEIGHT;
    for (int tick = 0; tick <= axis->steps; tick++) {
        double y = bottom - CURVE_HEIGHT * fraction_of(axis, tick * axis->step);
        svg_line(out, "grid", CURVE_LEFT, y, CURVE_LEFT + CURVE_WIDTH, y);
        label_tick(out, SVG_FROM_RIGHT, CURVE_LEFT - 8, y + BASELINE_DROP, tick * axis->step);
    }
    double pitch = (double)CURVE_WIDTH / axis->points;
    double last_y = 0;
    int drawn = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        struct spread spread;
        if (!figure_get(result, key, &spread))
            continue;
        double x = CURVE_LEFT + (drawn + 0.5) * pitch;
        double y = bottom - CURVE_HEIGHT * fraction_of(axis, spread.median);
        double least = bottom - CURVE_HEIGHT * fraction_of(axis, spread.least);
        double most = bottom - CURVE_HEIGHT * fraction_of(axis, spread.most);
        if (drawn++ > 0)
            svg_line(out, "curve", x - pitch, last_y, x, y);
        last_y = y;
        svg_line(out, "spread", x, least, x, most);
        svg_line(out, "spread", x - WHISKER_HALF_CAP, least, x + WHISKER_HALF_CAP, least);
        svg_line(out, "spread", x - WHISKER_HALF_CAP, most, x + WHISKER_HALF_CAP, most);
        fprintf(out, "<circle class=\"point\" cx=\"%.1f\" cy=\"%.1f\" r=\"3.5\"/>\n", x, y);
        label_value(out, SVG_CENTRED, x, most - 8, spread.median);
        svg_text(out, SVG_CENTRED, x, bottom + NOTE_HEIGHT + 2, name_of(result));
    }
}

static int height_of(const struct panel *panel, const struct axis *axis)
{
    int body = panel->kind == PANEL_BARS ? axis->points * BAR_PITCH : CURVE_HEADROOM + CURVE_HEIGHT;
    return axis->points > 0 ? HEADING_HEIGHT + body + AXIS_HEIGHT : 0;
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

void plot_write(FILE *out, const char *title, const char *conditions, const json_t *results,
                const struct panel *panels)
{
    int height = TITLE_HEIGHT;
    for (const char *rest = conditions; *rest; rest += first_line_bytes(rest))
        height += NOTE_HEIGHT;
    for (const struct panel *panel = panels; panel->key; panel++) {
        struct axis axis = fit_axis(results, panel->key);
        height += height_of(panel, &axis);
    }
    svg_begin(out, title, height);
    svg_text(out, SVG_TITLE, MARGIN, TITLE_HEIGHT - 22, title);

    int top = TITLE_HEIGHT;
    for (const char *rest = conditions; *rest; rest += first_line_bytes(rest)) {
        char line[NOTE_BYTES + 1];
        snprintf(line, sizeof line, "%.*s", (int)first_line_bytes(rest), rest);
        svg_text(out, SVG_NOTE, MARGIN, top, line);
        top += NOTE_HEIGHT;
    }
    for (const struct panel *panel = panels; panel->key; panel++) {
        struct axis axis = fit_axis(results, panel->key);
        if (axis.points == 0)
            continue;
        svg_text(out, SVG_HEADING, MARGIN, top + HEADING_HEIGHT - 12, panel->heading);
        (panel->kind == PANEL_BARS ? draw_bars : draw_curve)(out, results, panel->key, &axis,
                                                             top + HEADING_HEIGHT);
        top += height_of(panel, &axis);
    }
    svg_end(out);
}
