#include "pager/prefetch.h"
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
    bool local[PAGES];
    uint64_t misses;
    uint64_t fetched_ahead;
    uint64_t used;
};

static struct world world;

static void touch(int64_t number)
{
    if (world.local[number])
        return;
    world.misses++;
    world.local[number] = true;
    struct stream *stream = prefetch_observe(&world.prefetcher, number, WINDOW, &world.used);
    int64_t next;
    for (uint32_t strides; stream && (strides = stream_due(stream, WINDOW, &next)) > 0;) {
        uint32_t fetched = 0;
        for (uint32_t i = 0; i < strides; i++, next += stream->stride) {
            if (next < 0 || next >= PAGES)
                continue;
            fetched += !world.local[next];
            world.local[next] = true;
        }
        world.fetched_ahead += fetched;
        stream_advance(stream, strides, fetched);
    }
}

Test(prefetch, follows_any_stride_in_either_direction)
{
    static const int64_t strides[] = {1, -1, 2, 7, -13, 30};
    for (size_t i = 0; i < sizeof strides / sizeof strides[0]; i++) {
        world = (struct world){0};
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
