#include "pager/policy/page_in.h"

#include "pager/policy/budget_split.h"

_Static_assert((int)LONGEST_FILL <= (int)TABLE_PROVISION, "a fill allocates nothing");

/* The untouched pages from a fault onwards, in the direction of its stream. */
static struct range untouched_run(struct miss *miss, const struct stream *stream)
{
    struct range run = range_of_pages(miss->address, 1);
    if (!stream || (stream->stride != 1 && stream->stride != -1))
        return run;
    for (uint32_t count = 1, most = stream_step(stream, LONGEST_FILL); count < most; count++) {
        uint64_t next = stream->stride > 0 ? run.end : run.start - PAGE_BYTES;
        if (page_set_state(miss->set, next) != PAGE_UNTOUCHED || !miss->ops->is_mapped(miss, next))
            break;
        run = (struct range){min_u64(run.start, next), max_u64(run.end, next + PAGE_BYTES)};
    }
    return run;
}

static void fill_ahead(struct miss *miss, struct stream *stream)
{
    struct range run = untouched_run(miss, stream);
    uint32_t count = (uint32_t)(range_bytes(run) / PAGE_BYTES);
    if (miss->ops->fill(miss, run) && stream && stream->issued < count)
        stream_advance(stream, count - stream->issued, 0);
}

/* Fetches one window of a stream, in rising order of address, which is how pages are stored. */
static bool fetch_window(struct miss *miss, struct stream *stream)
{
    int64_t first;
    uint32_t strides = stream_due(stream, miss->window, &first);
    if (strides == 0 || !miss->ops->begin_fetch(miss, true))
        return false;

    uint32_t prefetched = 0;
    for (uint32_t i = 0; i < strides; i++) {
        int64_t number = first + stream->stride * (stream->stride > 0 ? i : strides - 1 - i);
        uint64_t address = (uint64_t)number * PAGE_BYTES;
        struct page *page = page_table_find(&miss->set->table, address);
        if (page && page->state == PAGE_FAR) {
            replacement_note_return(page, page_set_clock(miss->set), true);
            miss->ops->add_to_fetch(miss, address, page);
            prefetched += address != miss->address;
        } else if (page && page->state == PAGE_INACTIVE && address != miss->address) {
            miss->ops->rescue(miss, address, page);
        }
    }
    stream_advance(stream, strides, prefetched);
    miss->ops->launch_fetch(miss, prefetched);
    return true;
}

static bool fetch_one(struct miss *miss, struct page *page)
{
    if (!miss->ops->begin_fetch(miss, false))
        return false;
    replacement_note_return(page, page_set_clock(miss->set), false);
    miss->ops->add_to_fetch(miss, miss->address, page);
    miss->ops->launch_fetch(miss, 0);
    return true;
}

bool page_in(struct miss *miss, struct page *page, struct stream *stream)
{
    if (!page || page->state == PAGE_UNTOUCHED) {
        fill_ahead(miss, stream);
        return false;
    }
    while (stream && fetch_window(miss, stream))
        ;
    if (page->state == PAGE_INACTIVE) {
        miss->ops->rescue(miss, miss->address, page);
        return false;
    }
    return page->state != PAGE_FAR || fetch_one(miss, page);
}
