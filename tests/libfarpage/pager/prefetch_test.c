#include "pager/policy/prefetch.h"
#include "pattern.h"

#include <criterion/criterion.h>

enum {
    PAGES = 1 << 18,
    WINDOW = 32,
    TOUCHES = 4000
};

/* All pages start far, and a fetch arrives at once. */
struct world {
    struct prefetcher prefetcher;
    struct page_table table;
    uint64_t misses;
    uint64_t fetched_ahead;
    uint64_t used;
};

static struct world world;

static void start_afresh(void)
{
    for (uint64_t number = 0; number < PAGES; number++)
        *page_table_ensure(&world.table, number * PAGE_BYTES) = (struct page){.state = PAGE_FAR};
    world = (struct world){.table = world.table, .prefetcher.table = &world.table};
}

TestSuite(prefetch, .init = start_afresh);

/* True if it was far. */
static bool bring_in(int64_t number)
{
    struct page *page = page_table_find(&world.table, (uint64_t)number * PAGE_BYTES);
    bool was_far = page && page->state == PAGE_FAR;
    if (was_far)
        page->state = PAGE_RESIDENT;
    return was_far;
}

static void touch(int64_t number)
{
    if (!bring_in(number))
        return;
    world.misses++;
    struct stream *stream = prefetch_observe(&world.prefetcher, number, WINDOW, &world.used);
    int64_t next;
    for (uint32_t strides; stream && (strides = stream_due(stream, WINDOW, &next)) > 0;) {
        uint32_t fetched = 0;
        for (uint32_t i = 0; i < strides; i++, next += stream->stride)
            fetched += bring_in(next);
        world.fetched_ahead += fetched;
        stream_advance(stream, strides, fetched);
    }
}

Test(prefetch, follows_any_stride_in_either_direction)
{
    static const int64_t strides[] = {1, -1, 2, 7, -13, 30};
    for (size_t i = 0; i < sizeof strides / sizeof strides[0]; i++) {
        start_afresh();
        for (int64_t step = 0; step < TOUCHES; step++)
            touch(PAGES / 2 + step * strides[i]);
        cr_assert_lt(world.misses, TOUCHES / 50, "stride %ld", strides[i]);
        cr_assert(world.used > TOUCHES * 9 / 10 && world.used <= TOUCHES - world.misses);
    }
}

Test(prefetch, follows_interleaved_streams)
{
    for (int64_t step = 0; step < TOUCHES; step++)
        for (int64_t stream = 0; stream < 6; stream++)
            touch(20000 + stream * 40000 + step * (stream % 2 ? -1 : 3));
    cr_assert_lt(world.misses, 6 * TOUCHES / 50);
}

Test(prefetch, leaves_random_access_alone)
{
    uint64_t random = 6;
    for (int step = 0; step < 10 * TOUCHES; step++)
        touch((int64_t)(pattern_random(&random) % PAGES));
    cr_assert_lt(world.fetched_ahead, world.misses / 100);
}

Test(prefetch, a_stream_whose_lead_has_left_again_is_over)
{
    for (int64_t number = 0; number < 1000; number++)
        touch(number);
    int64_t end = 1000;
    for (struct page *page;
         (page = page_table_find(&world.table, (uint64_t)end * PAGE_BYTES))->state == PAGE_RESIDENT;
         end++)
        page->state = PAGE_FAR;
    cr_assert_gt(end, 1000);
    cr_assert_null(prefetch_observe(&world.prefetcher, end - 1, WINDOW, &world.used));
}

Test(prefetch, finds_a_scan_over_a_partly_present_range)
{
    uint64_t random = 7;
    for (int64_t number = 0; number < TOUCHES; number++)
        if (pattern_random(&random) % 4 != 0)
            bring_in(number);
    for (int64_t number = 0; number < TOUCHES; number++)
        touch(number);
    cr_assert_lt(world.misses, TOUCHES / 4 / 10);
}

Test(prefetch, notices_that_the_stride_has_grown)
{
    for (int64_t number = 0; number < 1000; number++)
        touch(number);
    world.fetched_ahead = 0;
    for (int64_t step = 0; step < TOUCHES; step++)
        touch(1000 + 8 * step);
    cr_assert_lt(world.fetched_ahead, 2 * TOUCHES);
}
