/* How much room the store takes, and what it does when there is none. */

#include "../base/seeded.h"
#include "base/clock.h"
#include "rig.h"
#include "store/tier/pool.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

enum {
    PAGES_PER_MIB = MIB / PAGE_BYTES,
    PAGES_PER_CHUNK = CHUNK_BYTES / PAGE_BYTES,
    MOST_PAGES = 200000,
};

static struct held model[MOST_PAGES];

/* Returns how many pages it took before it refused one. */
static size_t fill_up(struct rig *rig, enum texture texture)
{
    size_t count = 0;
    int status;
    while ((status = rig_try_put(rig, &model[count], (struct content){count + 1, texture})) == 0)
        if (++count == MOST_PAGES)
            cr_assert_fail("the store never fills up");
    cr_assert_eq(status, -ENOSPC, "%s", rig->error.text);
    return count;
}

static void finish(struct rig *rig, size_t count)
{
    rig_expect_held(rig, model, count);
    rig_release(rig, model, count);
    rig_close(rig);
}

TEST_ON_EACH_STORE(space, a_full_store_says_so_and_loses_nothing)
{
    struct rig *rig = rig_open(lending, 8);
    size_t count = fill_up(rig, NOISE);
    cr_assert_not_null(strstr(rig->error.text, "is full"), "%s", rig->error.text);
    cr_assert_geq(count, 8 * PAGES_PER_MIB - 2 * PAGES_PER_CHUNK);
    cr_assert_not(store_welcomes_copies(rig->store));
    finish(rig, count);
}

TEST_ON_EACH_STORE(space, a_full_store_takes_a_page_for_each_that_is_released)
{
    struct rig *rig = rig_open(lending, 8);
    struct seeded seeded = {{1, 1, 1}};
    size_t count = fill_up(rig, NOISE);
    for (uint64_t round = 0; round < 200; round++) {
        struct held *page = &model[seeded_below(&seeded, count)];
        rig_release(rig, page, 1);
        rig_put(rig, page, (struct content){MOST_PAGES + round, NOISE});
    }
    finish(rig, count);
}

TEST_ON_EACH_STORE(space, tiny_pages_fill_a_store_too)
{
    struct rig *rig = rig_open(lending, 4);
    finish(rig, fill_up(rig, FLAT));
}

TEST_ON_EACH_STORE(space, tiny_pages_that_all_live_are_not_compacted)
{
    struct rig *rig = rig_open(lending, 64);
    uint8_t page[PAGE_BYTES];
    memset(page, 'a', sizeof page);
    for (size_t i = 0; i < MOST_PAGES; i++)
        if (writer_put(rig->writer, page, NO_SLOT, &model[i].slot, &rig->error) < 0)
            cr_assert_fail("%s", rig->error.text);
    rig_settle(rig);
    cr_assert_eq(store_usage(rig->store).pages_compacted, 0);
    rig_release(rig, model, MOST_PAGES);
    rig_close(rig);
}

static void *finish_fetch_late(void *argument)
{
    struct rig *rig = argument;
    struct error error;
    clock_sleep(100 * MILLISECOND);
    return finish_fetch(rig->reader, &model[MOST_PAGES - WINDOW_PAGES], &error) == 0 ? rig : NULL;
}

Test(space, a_full_store_waits_for_chunks_that_only_a_read_holds, .timeout = 120)
{
    struct rig *rig = rig_open(OVER_TCP, 8);
    size_t count = fill_up(rig, NOISE);
    struct held *window = &model[MOST_PAGES - WINDOW_PAGES];
    for (size_t i = 0; i < WINDOW_PAGES; i++) {
        window[i] = model[i * PAGES_PER_CHUNK];
        rig_release(rig, &model[i * PAGES_PER_CHUNK + 1], 1);
    }
    start_fetch(rig->reader, window, WINDOW_PAGES);

    pthread_t thread;
    void *succeeded;
    cr_assert_eq(pthread_create(&thread, NULL, finish_fetch_late, rig), 0);
    for (size_t i = 0; i < WINDOW_PAGES; i++)
        rig_put(rig, &model[i * PAGES_PER_CHUNK + 1], (struct content){MOST_PAGES + i, NOISE});
    pthread_join(thread, &succeeded);
    cr_assert_not_null(succeeded);
    finish(rig, count);
}

TEST_ON_EACH_STORE(space, the_far_limit_counts_pages_not_bytes)
{
    struct rig *rig = rig_open(lending, 16);
    rig->settings.max_far_memory = MIB;
    cr_assert_eq(fill_up(rig, FLAT), PAGES_PER_MIB);
    cr_assert_not_null(strstr(rig->error.text, "--max-far-memory of 1 MiB"), "%s", rig->error.text);
    rig_release(rig, model, 1);
    rig_put(rig, model, (struct content){1, NOISE});
    finish(rig, PAGES_PER_MIB);
}

TEST_ON_EACH_STORE(space, overwrites_take_bounded_room)
{
    const size_t count = 8 * PAGES_PER_MIB;
    struct rig *rig = rig_open(lending, 256);
    struct seeded seeded = {{2, 2, 2}};
    for (uint64_t i = 0; i < 10 * count; i++) {
        rig_put(rig, &model[i < count ? i : seeded_below(&seeded, count)],
                (struct content){i + 1, NOISE});
        if (i % 64 == 0)
            rig_settle(rig);
    }
    /* Gaps may take 4 MiB, or on a disk as much as lives, and nine chunks may be on their way. */
    uint64_t share = lending == ON_DISK ? 4 * MIB : 0;
    cr_assert_leq(store_usage(rig->store).peak_held_bytes,
                  8 * MIB + 4 * MIB + share + 9 * CHUNK_BYTES);
    finish(rig, count);
}

Test(space, empty_slabs_go_back_while_the_job_runs, .timeout = 120)
{
    const size_t count = 48 * PAGES_PER_MIB;
    struct rig *rig = rig_open(OVER_TCP, 256);
    for (uint64_t i = 0; i < count; i++)
        rig_put(rig, &model[i], (struct content){i + 1, NOISE});
    while (server_fixture_lent(rig->servers) < (48 + 8) * MIB)
        clock_sleep(MILLISECOND);

    rig_release(rig, model, count);
    while (server_fixture_lent(rig->servers) > 24 * MIB) {
        rig_settle(rig);
        clock_sleep(MILLISECOND);
    }
    rig_close(rig);
}
