/* The plots of samples over time. */

#include "plots.h"

#include "../tiers.h"
#include "base/units.h"
#include "chart/frame.h"

#include <math.h>

enum {
    MOST_SPANS = 240
};

struct series {
    struct vertex vertices[2 * MOST_SPANS + 2];
    size_t count;
    double most;
};

/* A field of struct sample, and what one of it is worth. */
struct measure {
    const char *label;
    size_t offset;
    double worth;
};

static double value_of(const struct sample *sample, const struct measure *measure)
{
    return measure->worth * (double)*(const uint64_t *)((const char *)sample + measure->offset);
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
static void trace_level(struct series *series, const struct recording *recording,
                        const struct measure *measure)
{
    *series = (struct series){0};
    add_vertex(series, 0, 0);
    for (size_t first = 0, end; first < recording->sample_count; first = end) {
        end = span_end(recording, first);
        double most = 0;
        for (size_t i = first; i < end; i++)
            most = fmax(most, value_of(&recording->samples[i], measure));
        add_vertex(series, recording->samples[end - 1].time, most);
    }
}

/* A counter's growth in a second, level over each span. */
static void trace_rate(struct series *series, const struct recording *recording,
                       const struct measure *measure)
{
    static const struct sample start;
    const struct sample *before = &start;
    *series = (struct series){0};
    add_vertex(series, 0, 0);
    for (size_t first = 0, end; first < recording->sample_count; first = end) {
        end = span_end(recording, first);
        const struct sample *after = &recording->samples[end - 1];
        if (after->time <= before->time)
            continue;
        double growth = fmax(value_of(after, measure) - value_of(before, measure), 0);
        double rate = growth * SECOND / (double)(after->time - before->time);
        add_vertex(series, before->time, rate);
        add_vertex(series, after->time, rate);
        before = after;
    }
}

static struct frame draw_pair(FILE *out, const char *title, const struct recording *recording,
                              const struct series pair[2], enum scale_kind kind, double least_top)
{
    struct frame frame =
        frame_begin(out, title, scale_exact(SCALE_TIME, (double)recording_totals(recording)->time),
                    scale_rounded(kind, fmax(fmax(pair[0].most, pair[1].most), least_top)));
    frame_series(&frame, "first", pair[0].vertices, pair[0].count);
    frame_series(&frame, "second", pair[1].vertices, pair[1].count);
    return frame;
}

void plot_memory(FILE *out, const char *title, const struct summary *summary)
{
    static const struct measure local = {"Local", offsetof(struct sample, local_pages), PAGE_BYTES};
    static const struct measure far = {"Far", offsetof(struct sample, far_pages), PAGE_BYTES};
    static const struct measure total = {"Total", offsetof(struct sample, total_pages), PAGE_BYTES};
    struct series pair[2];
    struct series all;
    trace_level(&all, summary->recording, &total);
    trace_level(&pair[0], summary->recording, &local);
    trace_level(&pair[1], summary->recording, &far);
    legend_key(out, "first", local.label);
    legend_key(out, "second", far.label);
    if (all.most > 0)
        legend_key(out, "total", total.label);

    /* A budget far above the job would flatten it. */
    double budget = (double)bytes_of_pages(summary->recording->job.budget_pages);
    bool shows_budget = budget <= 4 * fmax(all.most, fmax(pair[0].most, pair[1].most));
    if (shows_budget)
        legend_key(out, "mark", "Budget");
    struct frame frame = draw_pair(out, title, summary->recording, pair, SCALE_BYTES,
                                   fmax(all.most, shows_budget ? budget : 4 * MIB));
    if (all.most > 0)
        frame_series(&frame, "total", all.vertices, all.count);
    if (shows_budget)
        svg_line(&frame.svg, "mark", 0, frame_y(&frame, budget), 100, frame_y(&frame, budget));
    frame_end(&frame);
}

void plot_tiers(FILE *out, const char *title, const struct summary *summary)
{
    static const char *const classes[TIERS] = {"first", "second", "total"};
    if (!summary->recording->has_tiers) {
        fputs("<p class=\"empty\">This recording is older than the tiers.</p>\n", out);
        return;
    }
    struct series tiers[TIERS];
    for (enum tier tier = 0; tier < TIERS; tier++) {
        struct measure measure = {tier_names(tier)->label,
                                  offsetof(struct sample, tier_bytes) + tier * sizeof(uint64_t), 1};
        trace_level(&tiers[tier], summary->recording, &measure);
        legend_key(out, classes[tier], measure.label);
    }
    const struct series *last = &tiers[TIER_MEMORY];
    struct frame frame =
        draw_pair(out, title, summary->recording, tiers, SCALE_BYTES, fmax(last->most, 4 * MIB));
    frame_series(&frame, classes[TIER_MEMORY], last->vertices, last->count);
    frame_end(&frame);
}

static void plot_rates(FILE *out, const char *title, const struct recording *recording,
                       const struct measure measures[2], enum scale_kind kind)
{
    struct series pair[2];
    trace_rate(&pair[0], recording, &measures[0]);
    trace_rate(&pair[1], recording, &measures[1]);
    legend_key(out, "first", measures[0].label);
    legend_key(out, "second", measures[1].label);
    struct frame frame = draw_pair(out, title, recording, pair, kind, 4 * measures[0].worth);
    frame_end(&frame);
}

void plot_faults(FILE *out, const char *title, const struct summary *summary)
{
    static const struct measure measures[] = {
        {"Faults a second", offsetof(struct sample, faults), 1},
        {"Demand fetches a second", offsetof(struct sample, demand_fetches), 1},
    };
    plot_rates(out, title, summary->recording, measures, SCALE_COUNT);
}

void plot_traffic(FILE *out, const char *title, const struct summary *summary)
{
    static const struct measure measures[] = {
        {"Written a second", offsetof(struct sample, pages_written), PAGE_BYTES},
        {"Fetched a second", offsetof(struct sample, pages_fetched), PAGE_BYTES},
    };
    plot_rates(out, title, summary->recording, measures, SCALE_BYTES);
}
