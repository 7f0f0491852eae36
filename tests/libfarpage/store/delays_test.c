/* Redundancy when the store's own parts are late. The two wrappers inject the delays. */

#include "base/clock.h"
#include "rig.h"
#include "store/disk/queue.h"
#include "store/stripe/store_private.h"

#define TIMEOUT SECOND
enum {
    SERVERS = 6,
    WINDOWS = 4,
    BATCH_PAGES = 2000,
    /* More than a stripe, and fewer than the writer has buffers for. */
    FEW_PAGES = 200,
};

static struct held model[2 * BATCH_PAGES + FEW_PAGES];
static uint32_t stale_changes;
static uint64_t disk_stalls_until;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
__typeof__(pool_changes) __real_pool_changes, __wrap_pool_changes;
__typeof__(disk_queue_reap) __real_disk_queue_reap, __wrap_disk_queue_reap;

uint32_t __wrap_pool_changes(const struct pool *pool)
{
    return stale_changes ? stale_changes : __real_pool_changes(pool);
}

struct transfer *__wrap_disk_queue_reap(struct disk_queue *queue)
{
    return clock_now() < disk_stalls_until ? NULL : __real_disk_queue_reap(queue);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

TestSuite(delays, .timeout = 120);

static void write_pages(struct rig *rig, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++)
        rig_put(rig, &model[i], (struct content){i + 1, NOISE});
}

static void maintain_for(struct rig *rig, uint64_t duration)
{
    for (uint64_t end = clock_now() + duration; clock_now() < end; clock_sleep(MILLISECOND))
        cr_assert_geq(writer_maintain(rig->writer, &rig->error), 0, "%s", rig->error.text);
}

/* One parity of each stripe goes to the disk. */
static struct rig *write_around_a_frozen_server(void)
{
    struct rig *rig = rig_open_as((struct rig_plan){.code = {4, 2},
                                                    .servers = SERVERS,
                                                    .capacity_mib = 64,
                                                    .has_disk = true,
                                                    .timeout = TIMEOUT});
    server_fixture_freeze(&rig->servers[0]);
    write_pages(rig, 0, BATCH_PAGES);
    maintain_for(rig, 2 * TIMEOUT);
    cr_assert_gt(store_usage(rig->store).tier_bytes[TIER_DISK], 0);
    return rig;
}

static void kill_two(struct rig *rig)
{
    server_fixture_kill(&rig->servers[SERVERS - 2]);
    server_fixture_kill(&rig->servers[SERVERS - 1]);
}

static void finish(struct rig *rig)
{
    rig_expect_held(rig, model, COUNT_OF(model));
    server_fixture_kill(&rig->servers[0]);
    rig_release(rig, model, COUNT_OF(model));
    rig_close(rig);
}

Test(delays, a_rebuild_waits_for_a_disk_that_stalls_beyond_the_servers_timeout)
{
    struct rig *rig = write_around_a_frozen_server();
    kill_two(rig);
    disk_stalls_until = clock_now() + 3 * TIMEOUT;
    /* The first stripes may have data on the disk, which needs no rebuild. */
    const struct held *later = model + BATCH_PAGES / 2;
    /* Together these want more rebuilds than a reader has. */
    for (size_t i = 0; i < WINDOWS; i++)
        start_fetch(rig->reader, later + i * BATCH_PAGES / 2 / WINDOWS, WINDOW_PAGES);
    for (size_t arrivals = 0; arrivals < WINDOWS; reader_wait(rig->reader, -1, 1)) {
        struct fetch *fetch;
        cr_assert_eq(reader_reap(rig->reader, &fetch, &rig->error), 0, "%s", rig->error.text);
        for (struct fetch *next; fetch; fetch = next, arrivals++) {
            next = fetch->next;
            reader_release(rig->reader, fetch);
        }
    }
    rig_expect_held(rig, later, BATCH_PAGES / 2);
    cr_assert_geq(clock_now(), disk_stalls_until, "no page needed the disk");
    finish(rig);
}

Test(delays, no_chunk_is_omitted_for_a_server_whose_return_the_writer_has_yet_to_see)
{
    struct rig *rig = write_around_a_frozen_server();
    struct pool *pool = rig->store->pool;
    server_fixture_freeze(&rig->servers[1]);
    write_pages(rig, BATCH_PAGES, BATCH_PAGES);
    while (!(pool_look(pool).away & bit(1)))
        maintain_for(rig, MILLISECOND);
    maintain_for(rig, TIMEOUT / 10);

    stale_changes = pool_changes(pool);
    server_fixture_thaw(&rig->servers[1]);
    while (pool_look(pool).away & bit(1))
        clock_sleep(MILLISECOND);
    write_pages(rig, (size_t)2 * BATCH_PAGES, FEW_PAGES);
    /* Whatever has been confirmed by then would be let go. */
    clock_sleep(TIMEOUT / 4);
    writer_wait(rig->writer, -1, 0);
    maintain_for(rig, MILLISECOND);
    kill_two(rig);
    stale_changes = 0;
    finish(rig);
}
