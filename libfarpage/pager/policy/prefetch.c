#include "pager/policy/prefetch.h"

#include <stdlib.h>

enum {
    FIRST_DISTANCE = 4,
    AGGRESSIVE_FIRST_DISTANCE = 16,
    WINDOWS_AHEAD = 4,
    LONGEST_STRIDE = 1024,
    ACCURACY_SAMPLE = 4096,
    /* How far past what it has issued a stream may turn up: anyhow, and over present pages. */
    LOOSE_STRIDES = 4,
    PRESENT_STRIDES = 256,
    /* How far apart the faults of a scan over a partly present range may be, to be found. */
    SCAN_GAP = 64,
    PENALTY_PER_SKIP = 2,
    FATAL_PENALTY = 8,
};

static bool is_present(const struct prefetcher *prefetcher, int64_t number)
{
    const struct page *page = page_table_find(prefetcher->table, (uint64_t)number * PAGE_BYTES);
    return page && page_state_is_charged(page->state) && page->state != PAGE_FETCHING;
}

static bool is_far(const struct prefetcher *prefetcher, int64_t number)
{
    const struct page *page = page_table_find(prefetcher->table, (uint64_t)number * PAGE_BYTES);
    return page && page->state == PAGE_FAR;
}

/* Whether the `count` strides before `number` could have been passed without a fault. */
static bool were_present(const struct prefetcher *prefetcher, int64_t number, int64_t stride,
                         int64_t count)
{
    for (; count > 0; count--)
        if (!is_present(prefetcher, number -= stride))
            return false;
    return true;
}

/* While prefetch pays, a new stream is believed sooner and starts faster. */
static bool is_aggressive(const struct prefetcher *prefetcher)
{
    return prefetcher->used > 2 * prefetcher->wasted &&
           prefetcher->faults - prefetcher->last_hit_at <= PREFETCH_HISTORY;
}

/* The window follows the hit rate: where streams keep ending early, they run less far ahead. */
static uint64_t longest_distance(struct prefetcher *prefetcher, uint32_t window)
{
    if (prefetcher->used + prefetcher->wasted > ACCURACY_SAMPLE) {
        prefetcher->used /= 2;
        prefetcher->wasted /= 2;
    }
    if (prefetcher->used >= 4 * prefetcher->wasted)
        return (uint64_t)WINDOWS_AHEAD * window;
    return prefetcher->used >= prefetcher->wasted ? max_u64(window, FIRST_DISTANCE)
                                                  : FIRST_DISTANCE;
}

static void end_stream(struct prefetcher *prefetcher, struct stream *stream)
{
    prefetcher->wasted += stream->pending;
    *stream = (struct stream){0};
}

/* How many strides along the stream `number` lies, or -1 if it is no part of it. */
static int64_t progress_of(const struct prefetcher *prefetcher, const struct stream *stream,
                           int64_t number)
{
    int64_t offset = number - stream->last;
    if (stream->stride == 0 ||
        llabs(offset) > ((int64_t)stream->issued + PRESENT_STRIDES) * llabs(stream->stride) ||
        offset % stream->stride != 0)
        return -1;
    int64_t strides = offset / stream->stride;
    int64_t beyond = strides - stream->issued;
    return beyond <= LOOSE_STRIDES || were_present(prefetcher, number, stream->stride, beyond)
               ? strides
               : -1;
}

static bool follow(struct prefetcher *prefetcher, struct stream *stream, int64_t number,
                   uint32_t window, uint64_t *used)
{
    int64_t strides = progress_of(prefetcher, stream, number);
    stream->passed = 0;
    if (strides <= 0)
        return strides == 0;

    /* A longer stride would otherwise ride on this one for ever, and most fetches be wasted. */
    bool skipped = strides > 1 && !is_present(prefetcher, number - stream->stride);
    stream->penalty =
        skipped ? stream->penalty + PENALTY_PER_SKIP : stream->penalty - (stream->penalty > 0);
    /* What it fetched has left again. Random access would otherwise keep an old stream alive. */
    bool is_stale = strides < stream->issued && is_far(prefetcher, number);
    if (is_stale || stream->penalty >= FATAL_PENALTY) {
        end_stream(prefetcher, stream);
        return false;
    }

    uint32_t caught_up = (uint32_t)min_u64((uint64_t)strides, stream->issued);
    uint32_t hits =
        caught_up ? (uint32_t)((uint64_t)stream->pending * caught_up / stream->issued) : 0;
    *used += hits;
    prefetcher->used += hits;
    if (hits > 0)
        prefetcher->last_hit_at = prefetcher->faults;
    stream->pending -= hits;
    stream->issued -= caught_up;
    stream->passed = skipped ? 0 : (uint32_t)strides - 1;
    stream->last = number;
    stream->distance = (uint32_t)min_u64((skipped ? 1 : 2) * (uint64_t)stream->distance,
                                         longest_distance(prefetcher, window));
    return true;
}

static uint32_t history_length(const struct prefetcher *prefetcher)
{
    return (uint32_t)min_u64(prefetcher->history_count, PREFETCH_HISTORY);
}

static bool in_history(const struct prefetcher *prefetcher, int64_t number)
{
    for (uint32_t i = 0; i < history_length(prefetcher); i++)
        if (prefetcher->history[i] == number)
            return true;
    return false;
}

/* The shortest stride that leads here through two recent faults, or 0. */
static int64_t find_stride(const struct prefetcher *prefetcher, int64_t number)
{
    int64_t best = 0;
    for (uint32_t i = 0; i < history_length(prefetcher); i++) {
        int64_t stride = number - prefetcher->history[i];
        if (stride != 0 && llabs(stride) <= (best ? llabs(best) : LONGEST_STRIDE) &&
            in_history(prefetcher, number - 2 * stride))
            best = stride;
    }
    return best;
}

/* Whether recent faults lie behind this one, with nothing but present pages between. */
static bool ends_a_scan(const struct prefetcher *prefetcher, int64_t number, int64_t direction)
{
    uint32_t found = 0;
    for (uint32_t i = 0; i < history_length(prefetcher); i++) {
        int64_t behind = (number - prefetcher->history[i]) * direction;
        found += behind > 0 && behind <= SCAN_GAP &&
                 were_present(prefetcher, number, direction, behind - 1);
    }
    return found >= (is_aggressive(prefetcher) ? 1 : 2);
}

struct stream *prefetch_observe(struct prefetcher *prefetcher, int64_t number, uint32_t window,
                                uint64_t *used)
{
    struct stream *stalest = prefetcher->streams;
    prefetcher->faults++;
    for (size_t i = 0; i < PREFETCH_STREAMS; i++) {
        struct stream *stream = &prefetcher->streams[i];
        if (follow(prefetcher, stream, number, window, used)) {
            stream->seen_at = prefetcher->faults;
            return stream;
        }
        if (stream->seen_at < stalest->seen_at)
            stalest = stream;
    }

    int64_t stride = find_stride(prefetcher, number);
    if (stride == 0)
        stride = ends_a_scan(prefetcher, number, 1) - ends_a_scan(prefetcher, number, -1);
    if (stride == 0) {
        if (!in_history(prefetcher, number))
            prefetcher->history[prefetcher->history_count++ % PREFETCH_HISTORY] = number;
        return NULL;
    }
    end_stream(prefetcher, stalest);
    *stalest = (struct stream){.first = number,
                               .last = number,
                               .stride = stride,
                               .distance = is_aggressive(prefetcher) ? AGGRESSIVE_FIRST_DISTANCE
                                                                     : FIRST_DISTANCE,
                               .seen_at = prefetcher->faults};
    return stalest;
}

/* Steps of uneven length, so that a longer stride cannot keep landing on their first pages. */
uint32_t stream_step(const struct stream *stream, uint32_t most)
{
    uint32_t strides = (uint32_t)min_u64(most, stream->distance);
    return strides - (strides > 2 && stream->steps % 3 == 2);
}

uint32_t stream_due(const struct stream *stream, uint32_t window, int64_t *first)
{
    uint32_t strides = stream_step(stream, window);
    *first = stream->last + (int64_t)stream->issued * stream->stride;
    return stream->issued + strides <= stream->distance ? strides : 0;
}

void stream_advance(struct stream *stream, uint32_t strides, uint32_t fetched)
{
    stream->issued += strides;
    stream->pending += fetched;
    stream->steps++;
}
