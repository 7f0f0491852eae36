#include "pager/prefetch.h"

#include "base/units.h"

#include <stdbool.h>
#include <stdlib.h>

enum {
    FIRST_REACH = 4,
    WINDOWS_AHEAD = 4,
    LONGEST_STRIDE = 1024,
    ACCURACY_SAMPLE = 4096,
    /* A stream passes resident pages in silence, so it may turn up this far beyond its lead. */
    SILENT_STRIDES = 8,
};

/* The window follows the hit rate: where streams keep ending early, they get less of a lead. */
static uint64_t longest_reach(struct prefetcher *prefetcher, uint32_t window)
{
    if (prefetcher->used + prefetcher->wasted > ACCURACY_SAMPLE) {
        prefetcher->used /= 2;
        prefetcher->wasted /= 2;
    }
    if (prefetcher->used >= 4 * prefetcher->wasted)
        return (uint64_t)WINDOWS_AHEAD * window;
    return prefetcher->used >= prefetcher->wasted ? max_u64(window, FIRST_REACH) : FIRST_REACH;
}

static bool follow(struct prefetcher *prefetcher, struct stream *stream, int64_t number,
                   uint32_t window, uint64_t *used)
{
    int64_t distance = number - stream->last;
    int64_t limit = (int64_t)stream->lead + SILENT_STRIDES;
    if (stream->stride == 0 || llabs(distance) > limit * llabs(stream->stride) ||
        distance % stream->stride != 0 || distance / stream->stride < 0)
        return false;
    if (distance == 0)
        return true;

    uint32_t passed = (uint32_t)min_u64((uint64_t)(distance / stream->stride), stream->lead);
    uint32_t hits = passed ? (uint32_t)((uint64_t)stream->pending * passed / stream->lead) : 0;
    *used += hits;
    prefetcher->used += hits;
    stream->pending -= hits;
    stream->lead -= passed;
    stream->last = number;
    stream->reach =
        (uint32_t)min_u64(2 * (uint64_t)stream->reach, longest_reach(prefetcher, window));
    return true;
}

static bool in_history(const struct prefetcher *prefetcher, int64_t number)
{
    for (uint32_t i = 0; i < min_u64(prefetcher->history_count, PREFETCH_HISTORY); i++)
        if (prefetcher->history[i] == number)
            return true;
    return false;
}

/* The shortest stride that leads here through two recent faults, or 0. */
static int64_t find_stride(const struct prefetcher *prefetcher, int64_t number)
{
    int64_t best = 0;
    for (uint32_t i = 0; i < min_u64(prefetcher->history_count, PREFETCH_HISTORY); i++) {
        int64_t stride = number - prefetcher->history[i];
        if (stride != 0 && llabs(stride) <= (best ? llabs(best) : LONGEST_STRIDE) &&
            in_history(prefetcher, number - 2 * stride))
            best = stride;
    }
    return best;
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
    if (stride == 0) {
        if (!in_history(prefetcher, number))
            prefetcher->history[prefetcher->history_count++ % PREFETCH_HISTORY] = number;
        return NULL;
    }
    prefetcher->wasted += stalest->pending;
    *stalest = (struct stream){
        .last = number, .stride = stride, .reach = FIRST_REACH, .seen_at = prefetcher->faults};
    return stalest;
}

uint32_t stream_due(const struct stream *stream, uint32_t window, int64_t *first)
{
    uint32_t strides = (uint32_t)min_u64(window, stream->reach);
    *first = stream->last + (int64_t)stream->lead * stream->stride;
    return stream->lead + strides <= stream->reach ? strides : 0;
}

void stream_advance(struct stream *stream, uint32_t strides, uint32_t fetched)
{
    stream->lead += strides;
    stream->pending += fetched;
}
