#include "plots.h"

#include "base/quantity.h"
#include "base/units.h"
#include "chart/frame.h"
#include "heat.h"

#include <inttypes.h>
#include <math.h>

enum {
    SHADES = 6, /* The style sheet has as many. */
    ROW_PIXELS = 4,
    LABEL_BYTES = 160,
};

/* From 1 for the coldest to SHADES, by the logarithm. 0 for no touch at all. */
static int shade_of(const struct heat *heat, uint32_t touches)
{
    if (touches == 0)
        return 0;
    return 1 + (int)(SHADES * log(touches) / log(heat->hottest + 1.0));
}

/* Neighbours in a row make one rectangle. Addresses rise upwards. */
static void draw_shade(FILE *out, const struct heat *heat, const struct band *band, int shade)
{
    fprintf(out, "<path class=\"heat%d\" d=\"", shade);
    for (size_t row = 0; row < band->rows; row++) {
        const uint32_t *cells = heat->cells[band->first_row + row];
        for (size_t first = 0, end; first < heat->columns; first = end + 1) {
            for (end = first; end < heat->columns && shade_of(heat, cells[end]) == shade;)
                end++;
            if (end > first)
                fprintf(out, "M%zu %zuH%zuv1H%zuz", first, band->rows - 1 - row, end, first);
        }
    }
    fputs("\"/>\n", out);
}

static void name_band(const struct band *band, char label[LABEL_BYTES])
{
    char share[QUANTITY_TEXT_BYTES] = "under 1%";
    if (band->share >= 0.01)
        snprintf(share, sizeof share, "%.0f%%", 100 * band->share);
    if (band->regions > 1)
        snprintf(label, LABEL_BYTES, "%zu other regions: %s of touches", band->regions, share);
    else
        snprintf(label, LABEL_BYTES, "Process %" PRIu32 ", %s from 0x%" PRIx64 ": %s of touches",
                 band->process, SIZE_TEXT(bytes_of_pages(band->last_page - band->first_page + 1)),
                 band->first_page * PAGE_BYTES, share);
}

static void draw_band(FILE *out, const struct summary *summary, const struct heat *heat,
                      size_t index)
{
    const struct band *band = &heat->bands[index];
    double run_time = (double)recording_totals(summary->recording)->time;
    char label[LABEL_BYTES];
    name_band(band, label);
    fprintf(out, "<p class=\"region\">%s</p>\n", label);
    struct frame frame = frame_begin_strip(out, label, scale_exact(SCALE_TIME, run_time),
                                           ROW_PIXELS * (int)max_u64(band->rows, LEAST_BAND_ROWS));
    if (index + 1 == heat->band_count)
        frame_label_x(&frame);
    if (summary->is_traced_in_part)
        frame_unknown(&frame, (double)summary->recording->traced_until, run_time, NULL);
    frame_begin_stretch(&frame, heat->columns, band->rows);
    for (int shade = 1; shade <= SHADES; shade++)
        draw_shade(out, heat, band, shade);
    frame_end(&frame);
    frame_end(&frame);
}

int plot_heat(FILE *out, const struct summary *summary)
{
    struct heat heat;
    int status = heat_make(&heat, summary->recording);
    if (status < 0)
        return status;
    if (heat.band_count == 0) {
        fputs("<p class=\"empty\">No touch was traced.</p>\n", out);
        return 0;
    }
    fputs("<span class=\"key\">Few touches ", out);
    for (int shade = 1; shade <= SHADES; shade++)
        fprintf(out, "<i class=\"ramp heat%d\"></i>", shade);
    fputs(" many</span>\n", out);
    if (summary->is_traced_in_part)
        legend_key(out, "unknown", "Not traced");
    for (size_t i = 0; i < heat.band_count; i++)
        draw_band(out, summary, &heat, i);
    return 0;
}
