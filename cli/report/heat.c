#include "heat.h"

#include "base/units.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum {
    MOST_SPOTS = 1 << 19,
    REGION_GAP_PAGES = 128 * MIB / PAGE_BYTES, /* A wider gap parts two regions. */
    DRAWN_GAP_PAGES = 64,                      /* A wider one is drawn no wider than this. */
    OTHERS = MOST_NAMED_BANDS,
};

/* One touch of one page. */
struct spot {
    uint64_t page;
    uint32_t process;
    uint32_t column;
    size_t band;
    uint64_t place; /* In its band, once the gaps are closed. */
};

/* Sorted by process and address. */
struct spots {
    struct spot *items;
    size_t count;
    uint64_t region_gap;
};

struct region {
    size_t first; /* An index of spots. */
    size_t count;
};

static int compare_spots(const void *one, const void *other)
{
    const struct spot *a = one;
    const struct spot *b = other;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    return (a->page > b->page) - (a->page < b->page);
}

static uint64_t touches_in(const struct event *event)
{
    return event->kind == EVENT_TOUCH ? event->count : 0;
}

static int gather(struct spots *spots, const struct recording *recording, size_t columns)
{
    uint64_t touches = 0;
    for (size_t i = 0; i < recording->event_count; i++)
        touches += touches_in(&recording->events[i]);
    /* Odd, so as not to fall in step with a program's powers of two. */
    uint64_t step = (touches / MOST_SPOTS + 1) | 1;
    *spots = (struct spots){
        .items = calloc(touches / step + 1, sizeof *spots->items),
        /* Sampling opens gaps where the program has none. */
        .region_gap = REGION_GAP_PAGES * (1 + min_u64(recording->sampling, UINT32_MAX) / 128),
    };
    if (!spots->items)
        return -ENOMEM;

    double run_time = (double)max_u64(recording_totals(recording)->time, 1);
    uint64_t next = 0;
    for (size_t i = 0; i < recording->event_count; i++) {
        const struct event *event = &recording->events[i];
        double column = (double)event->millisecond * MILLISECOND / run_time * (double)columns;
        for (; next < touches_in(event); next += step)
            spots->items[spots->count++] = (struct spot){
                .page = event_page(event, next),
                .process = event->process,
                .column = (uint32_t)fmin(column, (double)columns - 1),
            };
        next -= touches_in(event);
    }
    qsort(spots->items, spots->count, sizeof *spots->items, compare_spots);
    return 0;
}

/* Empty past the last spot. */
static struct region region_from(const struct spots *spots, size_t first)
{
    const struct spot *items = spots->items;
    size_t end = min_u64(first + 1, spots->count);
    while (end < spots->count && items[end].process == items[first].process &&
           items[end].page - items[end - 1].page <= spots->region_gap)
        end++;
    return (struct region){first, end - first};
}

static struct region region_after(const struct spots *spots, struct region region)
{
    return region_from(spots, region.first + region.count);
}

/* In order of address. Returns how many there are. */
static size_t find_busiest(const struct spots *spots, struct region busiest[MOST_NAMED_BANDS + 1])
{
    size_t count = 0;
    for (struct region region = region_from(spots, 0); region.count > 0;
         region = region_after(spots, region)) {
        busiest[count++] = region;
        if (count <= MOST_NAMED_BANDS)
            continue;
        size_t idlest = 0;
        for (size_t i = 1; i < count; i++)
            idlest = busiest[i].count <= busiest[idlest].count ? i : idlest;
        for (count--; idlest < count; idlest++)
            busiest[idlest] = busiest[idlest + 1];
    }
    return count;
}

/* Places the spots, and adds up the `lengths` of the bands, in pages. */
static void lay_out(struct heat *heat, struct spots *spots, uint64_t lengths[MOST_NAMED_BANDS + 1])
{
    struct region named[MOST_NAMED_BANDS + 1];
    size_t named_count = find_busiest(spots, named);
    size_t next_named = 0;
    for (struct region region = region_from(spots, 0); region.count > 0;
         region = region_after(spots, region)) {
        bool is_named = next_named < named_count && named[next_named].first == region.first;
        size_t index = is_named ? next_named++ : OTHERS;
        struct band *band = &heat->bands[index];
        struct spot *first = &spots->items[region.first];
        if (band->regions++ == 0) {
            heat->band_count++;
            band->process = first->process;
            band->first_page = first->page;
            band->last_page = first[region.count - 1].page;
        }
        band->share += (double)region.count / (double)spots->count;
        for (struct spot *spot = first; spot < first + region.count; spot++) {
            lengths[index] +=
                spot == first ? 1 : min_u64(spot->page - spot[-1].page, DRAWN_GAP_PAGES);
            spot->band = index;
            spot->place = lengths[index] - 1;
        }
    }
}

static void count_touches(struct heat *heat, const struct spots *spots, const uint64_t *lengths)
{
    uint64_t whole_length = 0;
    for (size_t i = 0; i < heat->band_count; i++)
        whole_length += lengths[i];
    for (size_t i = 0, row = 0; i < heat->band_count; row += heat->bands[i++].rows) {
        uint64_t rows = SHARED_ROWS * lengths[i] / max_u64(whole_length, 1);
        heat->bands[i].first_row = row;
        heat->bands[i].rows = min_u64(LEAST_BAND_ROWS + rows, lengths[i]);
    }
    for (const struct spot *spot = spots->items; spot < spots->items + spots->count; spot++) {
        const struct band *band = &heat->bands[spot->band];
        size_t row = band->first_row + spot->place * band->rows / lengths[spot->band];
        heat->hottest = (uint32_t)max_u64(heat->hottest, ++heat->cells[row][spot->column]);
    }
}

int heat_make(struct heat *heat, const struct recording *recording)
{
    /* A column narrower than the events' clock would come out empty. */
    uint64_t milliseconds = recording_totals(recording)->time / MILLISECOND;
    *heat = (struct heat){.columns = min_u64(max_u64(milliseconds, 1), HEAT_COLUMNS)};
    struct spots spots;
    int status = gather(&spots, recording, heat->columns);
    if (status < 0)
        return status;
    uint64_t lengths[MOST_NAMED_BANDS + 1] = {0};
    lay_out(heat, &spots, lengths);
    count_touches(heat, &spots, lengths);
    free(spots.items);
    return 0;
}
