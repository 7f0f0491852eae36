/* What the store survives, and how it says that it has not. */

#include "../base/seeded.h"
#include "base/clock.h"
#include "rig.h"
#include "store/read/request.h"
#include "store/write/repair.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

enum {
    PAGES = 3000
};

static struct held model[PAGES];
static uint64_t last_seed;

TestSuite(redundancy, .timeout = 120);

static void write_all(struct rig *rig)
{
    for (size_t i = 0; i < PAGES; i++)
        rig_put(rig, &model[i], (struct content){++last_seed, (enum texture)(i / 7 % TEXTURES)});
}

static void await_repair(struct rig *rig)
{
    do {
        rig_settle(rig);
        clock_sleep(MILLISECOND);
    } while (!writer_is_settled(rig->writer));
}

static struct rig *open_and_fill(struct code code, size_t server_count)
{
    struct rig *rig = rig_open_pool(code, server_count, 256);
    write_all(rig);
    await_repair(rig);
    return rig;
}

static void finish(struct rig *rig)
{
    rig_expect_held(rig, model, PAGES);
    rig_release(rig, model, PAGES);
    rig_close(rig);
}

/* Returns the first failure, which must come. */
static int read_until_failure(struct rig *rig)
{
    int status = 0;
    for (size_t i = 0; i < PAGES && status == 0; i++) {
        start_fetch(rig->reader, &model[i], 1);
        status = finish_fetch(rig->reader, &model[i], &rig->error);
    }
    return status;
}

static void expect_named(const struct rig *rig, size_t server)
{
    char name[ADDRESS_TEXT_BYTES];
    address_format(&rig->settings.servers.items[server], name);
    cr_assert_not_null(strstr(rig->error.text, name), "no %s in: %s", name, rig->error.text);
}

Test(redundancy, every_code_survives_as_many_deaths_as_it_has_parities)
{
    static const struct code codes[] = {{1, 1}, {1, 2}, {2, 1}, {4, 2}, {10, 4}};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        struct rig *rig = open_and_fill(codes[i], codes[i].data + codes[i].parity);
        for (size_t dead = 0; dead < codes[i].parity; dead++)
            server_fixture_kill(&rig->servers[dead]);
        rig_expect_held(rig, model, PAGES);
        cr_assert_gt(store_usage(rig->store).pages_rebuilt, 0);
        write_all(rig);
        finish(rig);
    }
}

Test(redundancy, one_death_too_many_names_the_servers)
{
    struct rig *rig = open_and_fill((struct code){4, 2}, 6);
    rig->settings.server_timeout = 200 * MILLISECOND;
    for (size_t dead = 1; dead <= 3; dead++)
        server_fixture_kill(&rig->servers[dead]);
    cr_assert_eq(read_until_failure(rig), -ETIMEDOUT, "%s", rig->error.text);
    for (size_t dead = 1; dead <= 3; dead++)
        expect_named(rig, dead);
    rig_abandon(rig);
}

Test(redundancy, repair_outlives_all_but_two_of_six_servers)
{
    struct rig *rig = open_and_fill((struct code){1, 1}, 6);
    for (size_t dead = 0; dead < 4; dead++) {
        uint64_t repaired = store_usage(rig->store).pages_repaired;
        server_fixture_kill(&rig->servers[dead]);
        while (store_usage(rig->store).pages_repaired == repaired)
            await_repair(rig);
    }
    finish(rig);
}

Test(redundancy, a_server_that_comes_back_empty_is_filled_again)
{
    struct rig *rig = open_and_fill((struct code){2, 1}, 3);
    for (size_t server = 0; server < 3; server++) {
        uint64_t repaired = store_usage(rig->store).pages_repaired;
        server_fixture_kill(&rig->servers[server]);
        server_fixture_restart(&rig->servers[server], "256M");
        rig_expect_held(rig, model, PAGES);
        while (store_usage(rig->store).pages_repaired < repaired + PAGES / 2)
            await_repair(rig);
    }
    finish(rig);
}

Test(redundancy, a_lone_server_that_comes_back_empty_is_not_believed)
{
    struct rig *rig = open_and_fill((struct code){1, 0}, 1);
    server_fixture_kill(rig->servers);
    server_fixture_restart(rig->servers, "256M");
    cr_assert_eq(read_until_failure(rig), -ESTALE, "%s", rig->error.text);
    expect_named(rig, 0);

    /* Nor is a copy that was on it, when the page is still at hand. */
    slot_id lost = model->slot;
    rig_put(rig, model, model->content);
    cr_assert_neq(model->slot, lost);
    rig_abandon(rig);
}

Test(redundancy, frozen_servers_are_read_and_written_around)
{
    struct rig *rig = rig_open_as(
        (struct rig_plan){.code = {4, 2}, .servers = 6, .capacity_mib = 256, .has_disk = true});
    write_all(rig);
    server_fixture_freeze(&rig->servers[0]);
    rig_expect_held(rig, model, PAGES);
    server_fixture_freeze(&rig->servers[3]);
    write_all(rig);
    rig_expect_held(rig, model, PAGES);

    /* What was on its way to them lands only now, and must spoil nothing. */
    server_fixture_thaw(&rig->servers[0]);
    server_fixture_thaw(&rig->servers[3]);
    server_fixture_kill(&rig->servers[1]);
    server_fixture_kill(&rig->servers[2]);
    finish(rig);
}

Test(redundancy, with_no_disk_the_writer_waits_for_a_slow_server)
{
    struct rig *rig = rig_open_pool((struct code){1, 1}, 2, 256);
    server_fixture_freeze(&rig->servers[0]);
    size_t count = 0;
    for (int refusals = 0; refusals < 5;) {
        uint8_t page[PAGE_BYTES];
        struct held next = {NO_SLOT, {count + 1, NOISE}};
        content_render(next.content, page);
        if (writer_put(rig->writer, page, NO_SLOT, &next.slot, &rig->error) < 0)
            refusals++;
        else
            model[count++] = next;
        cr_assert_lt(count, PAGES);
    }
    cr_assert_not(rig->store->has_short_stripes);
    server_fixture_thaw(&rig->servers[0]);
    server_fixture_kill(&rig->servers[1]);
    write_all(rig);
    finish(rig);
}

Test(redundancy, a_server_that_stays_silent_past_the_timeout_is_a_loss_until_it_is_repaired)
{
    struct rig *rig = rig_open_as((struct rig_plan){
        .code = {1, 1}, .servers = 2, .capacity_mib = 256, .timeout = 2 * SECOND});
    server_fixture_freeze(&rig->servers[0]);
    write_all(rig);
    server_fixture_thaw(&rig->servers[0]);
    cr_assert(store_health(rig->store).is_degraded);
    do
        await_repair(rig);
    while (store_health(rig->store).is_degraded);
    server_fixture_kill(&rig->servers[1]);
    finish(rig);
}

/* Pages 0 to 31 are then on server 0, and their mirror on server 1. */
static struct rig *open_with_one_stripe_written(size_t server_count)
{
    struct rig *rig = rig_open_pool((struct code){1, 1}, server_count, 256);
    for (size_t i = 0; i <= CHUNK_BYTES / PAGE_BYTES; i++)
        rig_put(rig, &model[i], (struct content){i + 1, NOISE});
    await_repair(rig);
    return rig;
}

Test(redundancy, a_wrong_last_copy_is_called_corrupt)
{
    for (size_t dead = 0; dead < 2; dead++) {
        struct rig *rig = open_with_one_stripe_written(2);
        rig->settings.server_timeout = 2 * SECOND;
        catalog_slot(&rig->store->catalog, model->slot)->tag.bytes[0] ^= 1;
        server_fixture_kill(&rig->servers[dead]);
        cr_assert_eq(read_until_failure(rig), -EBADMSG, "%s", rig->error.text);
        expect_named(rig, 1 - dead);
        rig_abandon(rig);
        memset(model, 0, sizeof model);
    }
}

Test(redundancy, a_read_that_lost_its_race_does_not_hold_up_a_drain)
{
    struct rig *rig = open_with_one_stripe_written(3);
    kill(rig->servers[1].pid, SIGTERM);
    while (!pool_look(rig->store->pool).leaving)
        clock_sleep(MILLISECOND);
    server_fixture_freeze(&rig->servers[0]);
    rig_settle(rig);
    server_fixture_thaw(&rig->servers[0]);
    while (server_fixture_lent(&rig->servers[1]) > 0) {
        rig_settle(rig);
        clock_sleep(MILLISECOND);
    }
    cr_assert_eq(server_fixture_await_exit(&rig->servers[1]), 0);
    finish(rig);
}

Test(redundancy, wrong_bytes_that_land_late_are_not_passed_on)
{
    struct rig *rig = open_with_one_stripe_written(2);
    server_fixture_freeze(&rig->servers[0]);
    struct fetch *fetch = start_fetch(rig->reader, model, 1);
    for (struct fetch *arrived = NULL; !arrived; reader_wait(rig->reader, -1, 0))
        cr_assert_eq(reader_reap(rig->reader, &arrived, &rig->error), 0, "%s", rig->error.text);

    uint8_t rebuilt[PAGE_BYTES];
    struct part *part = rig->reader->requests[fetch->index].parts;
    memcpy(rebuilt, part->landing, PAGE_BYTES);
    const uint8_t *encoded = reader_encoded(rig->reader, fetch, 0);
    cr_assert_not_null(encoded);
    if (!part->is_reading)
        cr_skip_test("the machine is so busy that the read was given up");
    part->landing[0] ^= 1;
    cr_assert_arr_eq(encoded, rebuilt, PAGE_BYTES);
    cr_assert_null(reader_encoded(rig->reader, fetch, 0));

    reader_release(rig->reader, fetch);
    server_fixture_thaw(&rig->servers[0]);
    finish(rig);
}

Test(redundancy, a_draining_server_stands_in_for_one_that_lends_nothing)
{
    struct rig *rig = rig_open_pool((struct code){1, 0}, 2, 256);
    struct pool *pool = rig->store->pool;
    struct place place = {.lender = 1};
    while (place.lender != 0)
        pool_take(pool, COMPACTION_SPARE, &place, &rig->error);
    kill(rig->servers[0].pid, SIGTERM);
    while (!pool_look(pool).leaving)
        clock_sleep(MILLISECOND);

    server_fixture_freeze(&rig->servers[1]);
    for (size_t taken = 0; taken < 32 * MIB; taken += CHUNK_BYTES) {
        int status;
        while ((status = pool_take(pool, COMPACTION_SPARE, &place, &rig->error)) == -EAGAIN)
            clock_sleep(MILLISECOND);
        cr_assert_eq(status, 0, "%s", rig->error.text);
    }
    server_fixture_thaw(&rig->servers[1]);
    rig_close(rig);
}

Test(redundancy, a_server_that_keeps_failing_is_left)
{
    struct rig *rig = open_and_fill((struct code){1, 1}, 3);
    struct io_context *io_context = &rig->reader->io;
    for (; pool_look(rig->store->pool).leaving != 1; clock_sleep(MILLISECOND)) {
        io_context_refresh(io_context);
        if (io_context->server_channels[0].channel)
            pool_report(rig->store->pool, &io_context->server_channels[0],
                        &(struct error){"an injected failure"});
    }
    do
        await_repair(rig);
    while (server_fixture_lent(rig->servers) > 0);
    server_fixture_kill(&rig->servers[1]);
    finish(rig);
}

static void await_loss(struct rig *rig, struct repair *repair, uint32_t server)
{
    struct io_context *io_context = &rig->reader->io;
    io_context_refresh(io_context);
    pool_report(rig->store->pool, &io_context->server_channels[server],
                &(struct error){"an injected failure"});
    for (; !(repair->view.gone & bit(server)); clock_sleep(MILLISECOND)) {
        repair_look(repair);
        cr_assert_eq(repair->has_warned_of_no_spare, bit_count(repair->view.gone) > 1);
    }
}

Test(redundancy, a_server_that_is_only_late_still_counts_as_the_spare)
{
    struct rig *rig = rig_open_pool((struct code){1, 1}, 3, 256);
    struct repair repair;
    repair_init(&repair, rig->store);
    server_fixture_kill(&rig->servers[0]);
    await_loss(rig, &repair, 0);
    server_fixture_freeze(&rig->servers[1]);
    await_loss(rig, &repair, 1);
    cr_assert(repair.has_warned_of_no_spare);
    server_fixture_thaw(&rig->servers[1]);
    rig_close(rig);
}

Test(redundancy, a_full_server_is_not_taken_for_a_dead_one)
{
    struct rig *rig = rig_open_pool((struct code){2, 1}, 3, 4);
    size_t count = 0;
    int status;
    while ((status = rig_try_put(rig, &model[count], (struct content){count + 1, NOISE})) == 0)
        cr_assert_lt(++count, PAGES);
    cr_assert(status == -ENOSPC && strstr(rig->error.text, "is full"), "%s", rig->error.text);
    await_repair(rig);
    server_fixture_kill(rig->servers);
    finish(rig);
}

Test(redundancy, a_dead_spare_does_not_excuse_a_full_server)
{
    struct rig *rig = rig_open_pool((struct code){1, 1}, 3, 256);
    server_fixture_kill(&rig->servers[2]);
    server_fixture_kill(&rig->servers[1]);
    server_fixture_restart(&rig->servers[1], "4M");
    while (pool_look(rig->store->pool).gone != bit(2) || store_usage(rig->store).outages < 2 ||
           pool_look(rig->store->pool).away != bit(2))
        clock_sleep(MILLISECOND);
    size_t count = 0;
    int status;
    while ((status = rig_try_put(rig, &model[count], (struct content){count + 1, NOISE})) == 0)
        cr_assert_lt(++count, PAGES);
    cr_assert_eq(status, -ENOSPC, "%s", rig->error.text);
    server_fixture_kill(rig->servers);
    finish(rig);
}

Test(redundancy, overwrites_keep_gaps_small)
{
    static struct held pages[32 * MIB / PAGE_BYTES];
    struct rig *rig = rig_open_pool((struct code){4, 2}, 6, 256);
    struct seeded seeded = {{3, 3, 3}};
    for (uint64_t i = 0; i < 3 * COUNT_OF(pages); i++) {
        rig_put(rig, &pages[i < COUNT_OF(pages) ? i : seeded_below(&seeded, COUNT_OF(pages))],
                (struct content){i + 1, NOISE});
        if (i % 64 == 0)
            rig_settle(rig);
    }
    cr_assert_leq(store_usage(rig->store).peak_held_bytes, (32 + 4 + 1) * MIB * 3 / 2);
    await_repair(rig);
    server_fixture_kill(rig->servers);
    rig_expect_held(rig, pages, COUNT_OF(pages));
    rig_release(rig, pages, COUNT_OF(pages));
    rig_close(rig);
}
