/* The plots of samples over time. */

#include "plots.h"

#include "../tiers.h"
#include "base/units.h"
#include "chart/frame.h"

#include <math.h>

enum {
    MOST_SPANS = 240
};

#define FIELD(name) offsetof(struct sample, name)

struct series {
    const char *label;
    struct vertex vertices[2 * MOST_SPANS + 2]; /* The first is the origin. */
    size_t count;
    double most;
};

/* `field` is the offset of a number, and `worth` what one of it stands for. */
static double value_of(const struct sample *sample, size_t field, double worth)
{
    return worth * (double)*(const uint64_t *)((const char *)sample + field);
}

static void add_vertex(struct series *series, uint64_t time, double value)
{
    series->vertices[series->count++] = (struct vertex){(double)time, value};
    series->most = fmax(series->most, value);
}

/* The samples are drawn in spans of equal count. Returns the index after the one from `first`. */
static size_t span_end(const struct recording *recording, size_t first)
{
    return min_u64(first + (recording->sample_count + MOST_SPANS - 1) / MOST_SPANS,
                   recording->sample_count);
}

/* The highest of each span, so that no peak is lost. */
static struct series trace_level(const struct recording *recording, const char *label, size_t field,
                                 double worth)
{
    struct series series = {label, .count = 1};
    for (size_t first = 0, end; first < recording->sample_count; first = end) {
        end = span_end(recording, first);
        double most = 0;
        for (size_t i = first; i < end; i++)
            most = fmax(most, value_of(&recording->samples[i], field, worth));
        add_vertex(&series, recording->samples[end - 1].time, most);
    }
    return series;
}

/* A counter's growth in a second, level over each span. */
static struct series trace_rate(const struct recording *recording, const char *label, size_t field,
                                double worth)
{
    static const struct sample start;
    const struct sample *before = &start;
    struct series series = {label, .count = 1};
    for (size_t first = 0, end; first < recording->sample_count; first = end) {
        end = span_end(recording, first);
        const struct sample *after = &recording->samples[end - 1];
        if (after->time <= before->time)
            continue;
        double growth = fmax(value_of(after, field, worth) - value_of(before, field, worth), 0);
        double rate = growth * SECOND / (double)(after->time - before->time);
        add_vertex(&series, before->time, rate);
        add_vertex(&series, after->time, rate);
        before = after;
    }
    return series;
}

/* A `budget` of 0 is not marked. */
static void draw(FILE *out, const char *title, const struct summary *summary, enum scale_kind kind,
                 const struct series *series, size_t count, double least_top, double budget)
{
    static const char *const classes[] = {"first", "second", "total"};
    double top = least_top;
    for (size_t i = 0; i < count; i++) {
        legend_key(out, classes[i], series[i].label);
        top = fmax(top, series[i].most);
    }
    if (budget > 0)
        legend_key(out, "mark", "Budget");
    struct frame frame = frame_begin(
        out, title, scale_exact(SCALE_TIME, (double)recording_totals(summary->recording)->time),
        scale_rounded(kind, top));
    for (size_t i = 0; i < count; i++)
        frame_series(&frame, classes[i], series[i].vertices, series[i].count);
    if (budget > 0)
        svg_line(&frame.svg, "mark", 0, frame_y(&frame, budget), 100, frame_y(&frame, budget));
    frame_end(&frame);
}

void plot_memory(FILE *out, const char *title, const struct summary *summary)
{
    const struct series series[] = {
        trace_level(summary->recording, "Local", FIELD(local_pages), PAGE_BYTES),
        trace_level(summary->recording, "Far", FIELD(far_pages), PAGE_BYTES),
        trace_level(summary->recording, "Total", FIELD(total_pages), PAGE_BYTES),
    };
    /* A budget far above the job would flatten it. */
    double budget = (double)bytes_of_pages(summary->recording->job.budget_pages);
    if (budget > 4 * fmax(series[0].most, fmax(series[1].most, series[2].most)))
        budget = 0;
    draw(out, title, summary, SCALE_BYTES, series, series[2].most > 0 ? 3 : 2,
         fmax(budget, 4 * MIB), budget);
}

void plot_tiers(FILE *out, const char *title, const struct summary *summary)
{
    if (!summary->recording->has_tiers) {
        fputs("<p class=\"empty\">This recording is older than the tiers.</p>\n", out);
        return;
    }
    struct series series[TIERS];
    for (enum tier tier = 0; tier < TIERS; tier++)
        series[tier] = trace_level(summary->recording, tier_names(tier)->label,
                                   FIELD(tier_bytes) + tier * sizeof(uint64_t), 1);
    draw(out, title, summary, SCALE_BYTES, series, TIERS, 4 * MIB, 0);
}

void plot_faults(FILE *out, const char *title, const struct summary *summary)
{
    const struct series series[] = {
        trace_rate(summary->recording, "Faults a second", FIELD(faults), 1),
        trace_rate(summary->recording, "Demand fetches a second", FIELD(demand_fetches), 1),
    };
    draw(out, title, summary, SCALE_COUNT, series, COUNT_OF(series), 4, 0);
}

void plot_traffic(FILE *out, const char *title, const struct summary *summary)
{
    const struct series series[] = {
        trace_rate(summary->recording, "Written a second", FIELD(pages_written), PAGE_BYTES),
        trace_rate(summary->recording, "Fetched a second", FIELD(pages_fetched), PAGE_BYTES),
    };
    draw(out, title, summary, SCALE_BYTES, series, COUNT_OF(series), 4 * PAGE_BYTES, 0);
}
