#include "chart/scale.h"

#include "base/units.h"

#include <math.h>
#include <stdio.h>

enum {
    MOST_STEPS = 7,
    MOST_UNITS = 7,
};

struct unit {
    double size;
    const char *suffix;
};

static const struct unit units[][MOST_UNITS] = {
    [SCALE_BYTES] = {{1, " B"},
                     {0x1p10, " KiB"},
                     {0x1p20, " MiB"},
                     {0x1p30, " GiB"},
                     {0x1p40, " TiB"},
                     {0x1p50, " PiB"}},
    [SCALE_COUNT] = {{1, ""}, {1e3, "k"}, {1e6, "M"}, {1e9, "G"}},
    [SCALE_TIME] = {{1, " ns"},
                    {1e3, " us"},
                    {1e6, " ms"},
                    {1e9, " s"},
                    {60e9, " min"},
                    {3600e9, " h"},
                    {86400e9, " d"}},
    [SCALE_PERCENT] = {{1, "%"}},
    [SCALE_FACTOR] = {{1, "\u00d7"}},
    [SCALE_CATEGORIES] = {{1, ""}},
};

/* The least 1, 2 or 5 times a power of ten that reaches `most` within MOST_STEPS. */
static double round_step(double most)
{
    double decade = pow(10, floor(log10(most / MOST_STEPS)));
    double needed = most / MOST_STEPS / decade;
    return decade * (needed <= 1 ? 1 : needed <= 2 ? 2 : needed <= 5 ? 5 : 10);
}

struct scale scale_exact(enum scale_kind kind, double most)
{
    most = most > 0 ? most : 1;
    const struct unit *unit = units[kind];
    while (unit + 1 < units[kind] + MOST_UNITS && unit[1].suffix && most >= 2 * unit[1].size)
        unit++;
    return (struct scale){
        .kind = kind,
        .most = most,
        .step = round_step(most / unit->size) * unit->size,
        .unit = unit->size,
        .suffix = unit->suffix,
    };
}

struct scale scale_rounded(enum scale_kind kind, double most)
{
    struct scale scale = scale_exact(kind, most);
    scale.most = ceil(scale.most / scale.step) * scale.step;
    return scale;
}

struct scale scale_decades(uint64_t least, uint64_t most)
{
    double first = floor(log10((double)max_u64(least, 1)));
    double last = fmax(floor(log10((double)max_u64(most, 1))), first) + 1;
    return (struct scale){.kind = SCALE_DECADES,
                          .least = first,
                          .most = last,
                          .step = ceil((last - first) / MOST_STEPS)};
}

int scale_tick_count(const struct scale *scale)
{
    if (scale->kind == SCALE_CATEGORIES)
        return 0;
    /* A tick at the very end must survive rounding. */
    return 1 + (int)((scale->most - scale->least) / scale->step + 1e-9);
}

double scale_tick(const struct scale *scale, int tick, char label[QUANTITY_TEXT_BYTES])
{
    double value = scale->least + tick * scale->step;
    if (scale->kind == SCALE_DECADES)
        duration_format((uint64_t)fmin(round(pow(10, value)), 0x1p63), label);
    else
        snprintf(label, QUANTITY_TEXT_BYTES, "%g%s", value / scale->unit,
                 tick > 0 ? scale->suffix : "");
    return value;
}

double scale_percent(const struct scale *scale, double value)
{
    return 100 * fmin(fmax((value - scale->least) / (scale->most - scale->least), 0), 1);
}
