#include "walk.h"

#include <math.h>

#define ZIPF_EXPONENT 0.99

enum {
    INTERLEAVED_STREAMS = 4,
    SCANNED_FRACTION = 4,       /* The last quarter of the heap is only ever scanned. */
    DRAWS_PER_SCANNED_PAGE = 4, /* So one access in five belongs to a scan. */
    HOT_FRACTION = 6,
    DRAWS_PER_COLD_ONE = 500,
};

const char *const pattern_names[PATTERN_COUNT + 1] = {
    [PATTERN_SEQUENTIAL] = "sequential", [PATTERN_BACKWARD] = "backward",
    [PATTERN_STRIDED] = "strided",       [PATTERN_INTERLEAVED] = "interleaved",
    [PATTERN_UNIFORM] = "uniform",       [PATTERN_ZIPF] = "zipf",
    [PATTERN_ZIPF_SCAN] = "zipf-scan",   [PATTERN_HOT_SET] = "hot-set",
};

bool pattern_is_zipf(enum pattern pattern)
{
    return pattern == PATTERN_ZIPF || pattern == PATTERN_ZIPF_SCAN;
}

bool pattern_is_stream(enum pattern pattern)
{
    return pattern != PATTERN_UNIFORM && pattern != PATTERN_HOT_SET && !pattern_is_zipf(pattern);
}

static double zipf_weight(double rank)
{
    return pow(rank, -ZIPF_EXPONENT);
}

/* The integral of the weight, and its inverse. */
static double zipf_area(double rank)
{
    return pow(rank, 1 - ZIPF_EXPONENT) / (1 - ZIPF_EXPONENT);
}

static double zipf_rank(double area)
{
    return pow(area * (1 - ZIPF_EXPONENT), 1 / (1 - ZIPF_EXPONENT));
}

void walk_start(struct walk *walk, const struct workload *workload, uint32_t thread)
{
    bool scans = workload->pattern == PATTERN_ZIPF_SCAN;
    uint64_t divided = scans ? workload->pages / SCANNED_FRACTION : workload->pages;
    uint64_t part_pages = divided / workload->threads;
    uint64_t zipf_pages = workload->pages - (scans ? divided : 0);
    *walk = (struct walk){
        .workload = *workload,
        .part_start = workload->pages - divided + thread * part_pages,
        .part_pages = part_pages,
        .rng = rng_from(splitmix64(workload->seed) + thread),
        .zipf_pages = zipf_pages,
        .zipf_least_area = zipf_area(1.5) - zipf_weight(1),
        .zipf_most_area = zipf_area((double)zipf_pages + 0.5),
        .zipf_sure_distance = 2 - zipf_rank(zipf_area(2.5) - zipf_weight(2)),
    };
}

/* Hörmann and Derflinger's rejection-inversion: exact, and with no table to take up memory. */
static uint64_t draw_zipf(struct walk *walk)
{
    for (;;) {
        double fraction = rng_uniform(&walk->rng);
        double area =
            walk->zipf_least_area + fraction * (walk->zipf_most_area - walk->zipf_least_area);
        double point = zipf_rank(area);
        double rank = fmin(fmax(round(point), 1), (double)walk->zipf_pages);
        if (rank - point <= walk->zipf_sure_distance ||
            area >= zipf_area(rank + 0.5) - zipf_weight(rank))
            return permute((uint64_t)rank - 1, walk->zipf_pages);
    }
}

static uint64_t advance(struct walk *walk, uint64_t period)
{
    uint64_t position = walk->position;
    walk->position = position + 1 < period ? position + 1 : 0;
    return position;
}

/* Each pass starts one page later than the last, so every page has its turn. */
static uint64_t advance_by_stride(struct walk *walk, uint64_t stride)
{
    uint64_t position = walk->position;
    walk->position += stride;
    if (walk->position >= walk->part_pages)
        walk->position = (position + 1) % stride % walk->part_pages;
    return position;
}

static uint64_t draw_or_scan(struct walk *walk)
{
    uint64_t draws = DRAWS_PER_SCANNED_PAGE * walk->part_pages;
    uint64_t position = advance(walk, draws + walk->part_pages);
    return position < draws ? draw_zipf(walk) : walk->part_start + position - draws;
}

static uint64_t draw_mostly_hot(struct walk *walk)
{
    bool is_cold = rng_below(&walk->rng, DRAWS_PER_COLD_ONE) == 0;
    uint64_t pages = is_cold ? walk->workload.pages : walk->workload.pages / HOT_FRACTION + 1;
    return rng_below(&walk->rng, pages);
}

uint64_t walk_next(struct walk *walk)
{
    switch (walk->workload.pattern) {
    case PATTERN_SEQUENTIAL:
        return walk->part_start + advance(walk, walk->part_pages);
    case PATTERN_BACKWARD:
        return walk->part_start + walk->part_pages - 1 - advance(walk, walk->part_pages);
    case PATTERN_STRIDED:
        return walk->part_start + advance_by_stride(walk, walk->workload.stride);
    case PATTERN_INTERLEAVED: {
        uint64_t length = walk->part_pages / INTERLEAVED_STREAMS;
        uint64_t position = advance(walk, length * INTERLEAVED_STREAMS);
        return walk->part_start + position % INTERLEAVED_STREAMS * length +
               position / INTERLEAVED_STREAMS;
    }
    case PATTERN_ZIPF:
        return draw_zipf(walk);
    case PATTERN_ZIPF_SCAN:
        return draw_or_scan(walk);
    case PATTERN_HOT_SET:
        return draw_mostly_hot(walk);
    default:
        return rng_below(&walk->rng, walk->workload.pages);
    }
}

/* The rarer a pattern's misses, the more steps it takes to turn local memory over. */
uint64_t walk_warm_up_steps(const struct workload *workload)
{
    uint64_t passes = 2;
    if (pattern_is_zipf(workload->pattern))
        passes = workload->pattern == PATTERN_ZIPF ? 10 : 5;
    return passes * workload->pages / workload->threads;
}
