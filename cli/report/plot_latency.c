#include "plots.h"

#include "base/units.h"
#include "chart/frame.h"

#include <math.h>

enum {
    BINS_IN_DECADE = 6,
    BINS = 20 * BINS_IN_DECADE, /* Any 64-bit time. */
};

/* For each bin, what its faults are of all faults, and of all the time that faults took. */
struct histogram {
    double faults[BINS];
    double time[BINS];
    double highest;
    uint64_t shortest;
    uint64_t longest;
};

static double decades_of(uint64_t time)
{
    return log10((double)max_u64(time, 1));
}

static void fill(struct histogram *histogram, const struct summary *summary)
{
    *histogram = (struct histogram){.shortest = UINT64_MAX};
    double all_time = 0;
    for (size_t i = 0; i < summary->recording->latency_count; i++) {
        const struct latency_bucket *bucket = &summary->recording->latencies[i];
        if (bucket->faults == 0)
            continue;
        size_t bin = (size_t)(decades_of(bucket->time) * BINS_IN_DECADE);
        double time = (double)bucket->faults * (double)bucket->time;
        histogram->faults[bin] += (double)bucket->faults;
        histogram->time[bin] += time;
        all_time += time;
        histogram->shortest = min_u64(histogram->shortest, bucket->time);
        histogram->longest = max_u64(histogram->longest, bucket->time);
    }
    for (size_t bin = 0; bin < BINS; bin++) {
        histogram->faults[bin] = 100 * ratio_of(histogram->faults[bin], summary->timed_faults);
        histogram->time[bin] = 100 * ratio_of(histogram->time[bin], all_time);
        histogram->highest =
            fmax(histogram->highest, fmax(histogram->faults[bin], histogram->time[bin]));
    }
}

static void draw_steps(const struct frame *frame, const char *class, const double shares[BINS])
{
    struct vertex vertices[2 * BINS];
    size_t count = 0;
    for (size_t bin = (size_t)frame->x.least * BINS_IN_DECADE;
         bin < (size_t)frame->x.most * BINS_IN_DECADE; bin++) {
        vertices[count++] = (struct vertex){(double)bin / BINS_IN_DECADE, shares[bin]};
        vertices[count++] = (struct vertex){(double)(bin + 1) / BINS_IN_DECADE, shares[bin]};
    }
    frame_series(frame, class, vertices, count);
}

static void mark(const struct frame *frame, enum text_place place, uint64_t time, const char *label)
{
    double x = frame_x(frame, decades_of(time));
    svg_line(&frame->svg, "mark", x, 0, x, 100);
    svg_text(&frame->svg, "tick", place, x, 0, label);
}

void plot_latency(FILE *out, const char *title, const struct summary *summary)
{
    if (summary->timed_faults == 0) {
        fputs("<p class=\"empty\">No fault was timed.</p>\n", out);
        return;
    }
    struct histogram histogram;
    fill(&histogram, summary);
    legend_key(out, "first", "Share of faults");
    legend_key(out, "second", "Share of the time stalled");
    struct frame frame =
        frame_begin(out, title, scale_decades(histogram.shortest, histogram.longest),
                    scale_rounded(SCALE_PERCENT, histogram.highest));
    draw_steps(&frame, "first", histogram.faults);
    draw_steps(&frame, "second", histogram.time);
    mark(&frame, TEXT_ABOVE_LEFT, summary->fault_p50, "median");
    mark(&frame, TEXT_ABOVE_RIGHT, summary->fault_p99, "99%");
    frame_end(&frame);
}
