#include "plots.h"

#include "chart/frame.h"

#include <math.h>

/* How far the axis runs past the budget that the job fits. */
#define OVERRUN 1.1

void plot_slowdown(FILE *out, const char *title, const struct summary *summary)
{
    const struct curve *curve = &summary->curve;
    struct vertex vertices[CURVE_POINTS + 1];
    struct vertex most = {0, TOLERABLE_SLOWDOWN};
    for (size_t i = 0; i < curve->count; i++) {
        vertices[i] = (struct vertex){(double)bytes_of_pages(curve->points[i].budget_pages),
                                      curve->points[i].slowdown};
        most = (struct vertex){fmax(most.x, vertices[i].x), fmax(most.y, vertices[i].y)};
    }
    vertices[curve->count] = (struct vertex){OVERRUN * most.x, vertices[curve->count - 1].y};
    bool ends_fitting = curve->points[curve->count - 1].pages_fetched == 0;

    legend_key(out, "second dot", "As recorded");
    legend_key(out, "first", "Predicted");
    legend_key(out, "mark", "All local");
    legend_key(out, "unknown", "Unknown");
    struct frame frame = frame_begin(out, title, scale_exact(SCALE_BYTES, OVERRUN * most.x),
                                     scale_rounded(SCALE_FACTOR, most.y));
    frame_unknown(&frame, 0, vertices[0].x, "unknown");
    svg_line(&frame.svg, "mark", 0, frame_y(&frame, 1), 100, frame_y(&frame, 1));
    frame_series(&frame, "first", vertices, curve->count + ends_fitting);
    for (size_t i = curve->count; i-- > 0;)
        svg_dot(&frame.svg, i == 0 ? "second" : "first", frame_x(&frame, vertices[i].x),
                frame_y(&frame, vertices[i].y));
    frame_end(&frame);
}
