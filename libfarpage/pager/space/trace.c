#include "pager/space/trace.h"

#include "base/clock.h"
#include "base/stop.h"
#include "store/encode/codec.h"

#include <lz4.h>
#include <stdlib.h>

enum {
    SHORTEST_SCAN = 256,
    STRIDES_PER_PROBE = 32,
    PAGES_PER_TRIAL = 127, /* A prime, so that it does not fall in with the data's own period. */
};

/* A trial that took longer was interrupted. */
#define LONGEST_TRIAL (50 * MICROSECOND)

struct trace {
    _Atomic uint64_t added;
    _Atomic uint64_t taken;
    _Atomic uint64_t lost;
    struct {
        struct event event;
        _Atomic uint64_t ordinal; /* From 1. Storing it publishes the event to trace_take(). */
    } ring[RING_EVENTS];

    uint64_t pages_seen;
    _Atomic uint64_t tried_pages, tried_bytes, packing_time, unpacking_time;
};

struct trace *trace_create(void)
{
    return must_have(calloc(1, sizeof(struct trace)));
}

struct event trace_describe_fault(const struct space *space, uint64_t address,
                                  const struct page *page, bool in_stream)
{
    struct event event = {.page = address / PAGE_BYTES, .count = 1, .stride = 1};
    if (!page || page->state == PAGE_UNTOUCHED) {
        event.found = FOUND_NOWHERE;
    } else if (!in_stream && page->state == PAGE_INACTIVE) {
        event.found = FOUND_INACTIVE;
    } else if (!in_stream && page->state == PAGE_FAR) {
        event.found = FOUND_FAR;
        event.absence = (page_set_clock(&space->pages).now - page->mark) & MARK_MASK;
    }
    return event;
}

void trace_add(const struct space *space, struct event event)
{
    struct trace *trace = space->pager->trace;
    if (!trace)
        return;
    event.process = (uint32_t)space->id;
    event.tick = (uint32_t)(space->pager->installs / PAGES_PER_TICK);
    uint64_t place = trace->added;
    do {
        if (place >= trace->taken + RING_EVENTS) {
            trace->lost++;
            return;
        }
    } while (!atomic_compare_exchange_weak(&trace->added, &place, place + 1));
    trace->ring[place % RING_EVENTS].event = event;
    atomic_store_explicit(&trace->ring[place % RING_EVENTS].ordinal, place + 1,
                          memory_order_release);
}

static void add_run(const struct space *space, int64_t first, uint64_t count, int64_t stride)
{
    if (count > 0)
        trace_add(space, (struct event){
                             .page = (uint64_t)first, .count = count, .stride = (int16_t)stride});
}

/* How many of `most` strides from `first` on are in the process, judged by a sample of them. */
static uint64_t resident_stretch(const struct space *space, int64_t first, int64_t stride,
                                 uint64_t most)
{
    uint64_t count = 0;
    for (; count + STRIDES_PER_PROBE <= most; count += STRIDES_PER_PROBE) {
        int64_t number = first + (int64_t)(count + STRIDES_PER_PROBE - 1) * stride;
        const struct page *page =
            page_table_find(&space->pages.table, (uint64_t)number * PAGE_BYTES);
        if (!page || page->state != PAGE_RESIDENT)
            break;
    }
    return count;
}

static bool ends_near(const struct stream *stream, int64_t number)
{
    int64_t way = (number - stream->first) / stream->stride;
    return llabs((number - stream->last) / stream->stride - stream->issued) <= SHORTEST_SCAN ||
           (stream->traced.ahead > 0 &&
            llabs(way - (int64_t)stream->traced.ahead) <= SHORTEST_SCAN);
}

/*
 * One scan can pass from stream to stream: the prefetcher finds it anew after a long resident
 * stretch, and takes it for the previous pass where that one stopped.
 */
static void resume_scan(const struct space *space, struct stream *stream)
{
    const struct stream *latest = NULL;
    uint64_t since = stream->traced.at;
    for (size_t i = 0; i < PREFETCH_STREAMS; i++) {
        const struct stream *other = &space->pages.prefetcher.streams[i];
        if (other->stride == stream->stride && other->traced.at > since &&
            ends_near(other, stream->last)) {
            latest = other;
            since = other->traced.at;
        }
    }
    if (latest && (stream->last - latest->first) / stream->stride >= 0) {
        stream->first = latest->first;
        stream->traced = latest->traced;
    }
    stream->traced.at = stream->seen_at;
}

/*
 * Part of a loop that does not fit stays resident for good, and raises no fault. So a long scan is
 * taken to go through the resident pages at its ends, for up to twice the way that it was seen to
 * go.
 */
static void add_unseen_ends(const struct space *space, struct stream *stream)
{
    int64_t stride = stream->stride;
    resume_scan(space, stream);
    uint64_t length = (uint64_t)((stream->last - stream->first) / stride);
    if (length < SHORTEST_SCAN)
        return;
    if (length >= stream->traced.behind) {
        int64_t end = stream->first - (int64_t)stream->traced.behind * stride;
        uint64_t count = resident_stretch(space, end - stride, -stride, length);
        add_run(space, end - (int64_t)count * stride, count, stride);
        bool goes_on = count + STRIDES_PER_PROBE > length;
        stream->traced.behind = goes_on ? stream->traced.behind + count : UINT64_MAX;
    }
    if (length >= stream->traced.ahead) {
        int64_t beyond = stream->last + stream->issued * stride;
        uint64_t count = resident_stretch(space, beyond, stride, 2 * length);
        if (count >= SHORTEST_SCAN) {
            add_run(space, stream->last, stream->issued + count, stride);
            stream->traced.ahead = length + stream->issued + count;
        }
    }
}

void trace_add_stream(const struct space *space, struct stream *stream, struct event touch)
{
    if (!space->pager->trace)
        return;
    add_run(space, stream->last - stream->passed * stream->stride, stream->passed, stream->stride);
    stream->passed = 0;
    if (touch.found != FOUND_NOWHERE)
        add_unseen_ends(space, stream);
}

void trace_add_range(const struct space *space, enum event_kind kind, struct range range,
                     uint64_t other)
{
    uint64_t first = range.start / PAGE_BYTES;
    uint64_t end = min_u64(range.end / PAGE_BYTES, PAGE_NUMBERS);
    /* A space without pages has nothing to lose, and a job that fits then leaves no events. */
    if (first < end && (space->pages.table.root || space->phase != PHASE_UNARMED) &&
        (kind != EVENT_MOVE || other + (end - first) <= PAGE_NUMBERS))
        trace_add(
            space,
            (struct event){
                .kind = kind, .page = first, .count = end - first, .stride = 1, .other = other});
}

void trace_try_page(struct trace *trace, const uint8_t *page)
{
    if (!trace || trace->pages_seen++ % PAGES_PER_TRIAL != 0 || page_is_zero(page))
        return;
    char packed[PAGE_BYTES];
    char unpacked[PAGE_BYTES];
    uint64_t start = clock_now();
    int length = LZ4_compress_default((const char *)page, packed, PAGE_BYTES, WORTHWHILE_BYTES);
    uint64_t middle = clock_now();
    if (length > 0)
        LZ4_decompress_safe(packed, unpacked, length, PAGE_BYTES);
    trace->unpacking_time += min_u64(clock_now() - middle, LONGEST_TRIAL);
    trace->packing_time += min_u64(middle - start, LONGEST_TRIAL);
    trace->tried_bytes += length > 0 ? (uint64_t)length : PAGE_BYTES;
    trace->tried_pages++;
}

bool trace_take(struct trace *trace, struct event *event)
{
    uint64_t place = trace->taken;
    if (trace->ring[place % RING_EVENTS].ordinal != place + 1)
        return false;
    *event = trace->ring[place % RING_EVENTS].event;
    /* Lets trace_add() use the place again. */
    atomic_store_explicit(&trace->taken, place + 1, memory_order_release);
    return true;
}

void trace_count(const struct trace *trace, struct sample *sample)
{
    sample->tried_pages = trace->tried_pages;
    sample->tried_bytes = trace->tried_bytes;
    sample->packing_time = trace->packing_time;
    sample->unpacking_time = trace->unpacking_time;
    sample->lost_events = trace->lost;
}
