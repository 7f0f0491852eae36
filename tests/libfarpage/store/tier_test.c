/* The local tier: alone, and standing in for servers. */

#include "../base/seeded.h"
#include "base/clock.h"
#include "rig.h"
#include "store/stripe/store_private.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PAGES_PER_MIB = MIB / PAGE_BYTES,
    PAGES = 24 * PAGES_PER_MIB,
};

static struct held model[4 * PAGES];
static uint64_t last_seed;

TestSuite(tier, .timeout = 120);

static struct rig *open_alone(void)
{
    return rig_open_as((struct rig_plan){.code = {1, 0}, .capacity_mib = 64, .has_disk = true});
}

static void write_pages(struct rig *rig, size_t first, size_t count, enum texture texture)
{
    for (size_t i = first; i < first + count; i++)
        rig_put(rig, &model[i], (struct content){++last_seed, texture});
}

static uint64_t held_in(const struct rig *rig, enum tier tier)
{
    return store_usage(rig->store).tier_bytes[tier];
}

static void maintain(struct rig *rig)
{
    rig_settle(rig);
    clock_sleep(MILLISECOND);
}

static void flush(struct rig *rig)
{
    do
        maintain(rig);
    while (!writer_is_settled(rig->writer));
}

static void finish(struct rig *rig)
{
    rig_expect_held(rig, model, COUNT_OF(model));
    rig_release(rig, model, COUNT_OF(model));
    rig_close(rig);
}

static int file_of(const struct rig *rig)
{
    return pool_disk(rig->store->pool)->descriptor;
}

static uint64_t bytes_taken(const struct rig *rig)
{
    struct stat file;
    cr_assert_eq(fstat(file_of(rig), &file), 0);
    return (uint64_t)file.st_blocks * 512;
}

static int reopen(const struct rig *rig, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file_of(rig));
    int file = open(path, flags);
    cr_assert_geq(file, 0);
    return file;
}

static int read_first_page(struct rig *rig)
{
    start_fetch(rig->reader, model, 1);
    return finish_fetch(rig->reader, model, &rig->error);
}

static void expect_said(const struct rig *rig, const char *text)
{
    cr_assert_not_null(strstr(rig->error.text, text), "%s", rig->error.text);
}

Test(tier, only_pages_that_compress_well_stay_in_memory_and_within_their_share)
{
    struct rig *rig = open_alone();
    store_set_memory_share(rig->store, 512 * KIB);
    write_pages(rig, 0, 1000, NOISE);
    cr_assert_eq(held_in(rig, TIER_MEMORY), 0);
    uint64_t on_disk = held_in(rig, TIER_DISK);
    write_pages(rig, 1000, 1000, FLAT);
    cr_assert_eq(held_in(rig, TIER_DISK), on_disk);
    write_pages(rig, 2000, (size_t)3 * PAGES, FLAT);
    cr_assert_eq(held_in(rig, TIER_MEMORY), 512 * KIB);
    cr_assert_geq(store_budgeted_bytes(rig->store), 512 * KIB);
    finish(rig);
}

Test(tier, pages_stay_in_memory_only_while_they_are_read)
{
    enum {
        COLD = 2 * CHUNK_BYTES / LEAST_SLOT_BYTES
    };
    struct rig *rig = open_alone();
    store_set_memory_share(rig->store, 4 * MIB);
    write_pages(rig, 0, (size_t)2 * COLD, FLAT);
    cr_assert_eq(held_in(rig, TIER_MEMORY), (uint64_t)4 * CHUNK_BYTES);
    for (int pass = 0; pass < 8; pass++) {
        rig_expect_held(rig, model + COLD, COLD);
        rig_settle(rig);
    }
    cr_assert_eq(held_in(rig, TIER_MEMORY), (uint64_t)2 * CHUNK_BYTES);
    cr_assert_gt(held_in(rig, TIER_DISK), 0);
    finish(rig);
}

Test(tier, the_file_has_no_name_and_shows_no_page)
{
    struct rig *rig = open_alone();
    write_pages(rig, 0, 1000, NOISE);
    flush(rig);
    struct stat facts;
    cr_assert(fstat(file_of(rig), &facts) == 0 && facts.st_nlink == 0);

    static uint8_t bytes[3 * MIB];
    int file = reopen(rig, O_RDONLY);
    cr_assert_eq(read(file, bytes, sizeof bytes), sizeof bytes);
    close(file);
    cr_assert_not(page_is_zero(bytes));
    for (size_t i = 0; i < 1000; i += 50) {
        uint8_t page[PAGE_BYTES];
        content_render(model[i].content, page);
        cr_assert_null(memmem(bytes, sizeof bytes, page + 1000, 16));
    }
    finish(rig);
}

Test(tier, a_flipped_bit_is_caught)
{
    struct rig *rig = open_alone();
    write_pages(rig, 0, 1000, NOISE);
    flush(rig);
    int file = reopen(rig, O_RDWR | O_SYNC);
    uint8_t byte;
    cr_assert_eq(pread(file, &byte, 1, 2000), 1);
    cr_assert_eq(pwrite(file, &(uint8_t){byte ^ 4}, 1, 2000), 1);
    close(file);
    cr_assert_eq(read_first_page(rig), -EBADMSG, "%s", rig->error.text);
    expect_said(rig, "corrupt from the disk file");
    rig_abandon(rig);
}

/* From now on, whatever the flags do not allow fails. */
static void restrict_file(const struct rig *rig, int flags)
{
    int file = reopen(rig, flags | O_DIRECT);
    cr_assert_geq(dup2(file, file_of(rig)), 0);
    close(file);
}

Test(tier, a_read_that_fails_is_named)
{
    struct rig *rig = open_alone();
    write_pages(rig, 0, 1000, NOISE);
    flush(rig);
    restrict_file(rig, O_WRONLY);
    cr_assert_eq(read_first_page(rig), -EBADMSG, "%s", rig->error.text);
    expect_said(rig, strerror(EBADF));
    rig_abandon(rig);
}

Test(tier, writes_that_fail_lose_nothing_and_are_made_up_for)
{
    struct rig *rig = open_alone();
    write_pages(rig, 0, 1000, NOISE);
    flush(rig);
    restrict_file(rig, O_RDONLY);
    write_pages(rig, 1000, 2000, NOISE);
    cr_assert_gt(held_in(rig, TIER_MEMORY), 4 * MIB);
    rig_expect_held(rig, model, 3000);
    restrict_file(rig, O_RDWR);
    while (held_in(rig, TIER_MEMORY) > (uint64_t)2 * CHUNK_BYTES)
        maintain(rig);
    finish(rig);
}

/* Keeps the first 256 KiB of each 4 MiB. */
static void thin_out(struct rig *rig)
{
    write_pages(rig, 0, COUNT_OF(model), NOISE);
    flush(rig);
    for (size_t i = 0; i < COUNT_OF(model); i++)
        if (i / 64 % 16 != 0)
            rig_release(rig, &model[i], 1);
}

static void expect_no_more_moves(struct rig *rig)
{
    for (uint64_t start = clock_now(); clock_now() - start < 2 * SECOND;)
        maintain(rig);
    cr_assert_leq(store_usage(rig->store).pages_compacted, COUNT_OF(model) / 16);
}

Test(tier, freed_space_goes_back_to_the_file_system)
{
    struct rig *rig = open_alone();
    thin_out(rig);
    cr_assert_geq(bytes_taken(rig), 96 * MIB);
    while (bytes_taken(rig) > 33 * MIB)
        maintain(rig);
    expect_no_more_moves(rig);
    finish(rig);
}

Test(tier, sparse_slabs_go_back_to_a_server_and_each_page_moves_once)
{
    struct rig *rig = rig_open(OVER_TCP, 256);
    thin_out(rig);
    cr_assert_geq(server_fixture_lent(rig->servers), 96 * MIB);
    while (server_fixture_lent(rig->servers) > 28 * MIB)
        maintain(rig);
    expect_no_more_moves(rig);
    finish(rig);
}

Test(tier, pages_overflow_from_a_full_server_and_move_back)
{
    struct rig *rig = rig_open_as(
        (struct rig_plan){.code = {1, 0}, .servers = 1, .capacity_mib = 32, .has_disk = true});
    write_pages(rig, 0, (size_t)40 * PAGES_PER_MIB, NOISE);
    cr_assert_geq(held_in(rig, TIER_DISK), 8 * MIB);
    rig_expect_held(rig, model, COUNT_OF(model));
    rig_release(rig, model, (size_t)28 * PAGES_PER_MIB);
    /* The stripe that is being filled stays where it was begun. */
    while (held_in(rig, TIER_DISK) > CHUNK_BYTES)
        maintain(rig);
    finish(rig);
}

Test(tier, deaths_right_after_a_pause_are_survived)
{
    static const struct code codes[] = {{1, 1}, {2, 1}, {4, 2}, {1, 2}};
    struct seeded seeded = {{4, 4, 4}};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        uint32_t width = codes[i].data + codes[i].parity;
        struct rig *rig = rig_open_as((struct rig_plan){
            .code = codes[i], .servers = width, .capacity_mib = 256, .has_disk = true});
        size_t slow = seeded_below(&seeded, width);
        write_pages(rig, 0, 500, PART_NOISE);
        server_fixture_freeze(&rig->servers[slow]);
        write_pages(rig, 500, 4000, PART_NOISE);
        cr_assert_gt(held_in(rig, TIER_DISK), 0);
        server_fixture_thaw(&rig->servers[slow]);
        for (size_t dead = 1; dead <= codes[i].parity; dead++)
            server_fixture_kill(&rig->servers[(slow + dead) % width]);
        finish(rig);
    }
}

Test(tier, a_stripe_goes_whole_to_the_disk_when_too_few_servers_are_up)
{
    struct rig *rig = rig_open_as(
        (struct rig_plan){.code = {4, 2}, .servers = 6, .capacity_mib = 64, .has_disk = true});
    for (size_t dead = 0; dead < 6; dead++)
        server_fixture_kill(&rig->servers[dead]);
    write_pages(rig, 0, (size_t)8 * PAGES_PER_MIB, NOISE);
    cr_assert_leq(held_in(rig, TIER_DISK), 9 * MIB);
    finish(rig);
}
