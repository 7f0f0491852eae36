#include "job.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static struct server_fixture server;
static struct job job;

static void begin(const char *capacity)
{
    server_fixture_start(&server, capacity);
    job_open(&job, &server.address, 4, LONG_TIMEOUT);
}

static void end(void)
{
    job_close(&job);
    server_fixture_await_lent(&server, 0);
    server_fixture_stop(&server);
}

Test(lending, a_full_server_says_so_and_keeps_serving)
{
    begin("10M");
    cr_assert_eq(link_slab_bytes(job.link), SLAB_BYTES);
    struct slab first = job_borrow(&job);
    struct slab second = job_borrow(&job);
    struct slab third;
    cr_assert_eq(link_borrow_slab(job.link, &third, &job.error), -ENOSPC);
    assert_contains(job.error.text, "full");
    assert_contains(job.error.text, link_name(job.link));
    assert_contains(job.error.text, "--capacity");
    cr_assert_eq(server_fixture_lent(&server), 2 * SLAB_BYTES);
    job_check_round_trip(&job, second, 1);

    cr_assert_eq(link_return_slab(job.link, &first, &job.error), 0);
    server_fixture_await_lent(&server, SLAB_BYTES);
    job_check_round_trip(&job, job_borrow(&job), 2);
    end();
}

Test(lending, jobs_share_the_capacity_and_never_see_old_bytes)
{
    begin("4M");
    struct job earlier;
    job_open(&earlier, &server.address, 4, LONG_TIMEOUT);
    struct slab slab = job_borrow(&earlier);
    memset(earlier.memory, 0xee, MAX_TRANSFER_BYTES);
    for (uint32_t at = 0; at < SLAB_BYTES; at += MAX_TRANSFER_BYTES)
        job_move(&earlier, TRANSFER_WRITE, slab, at, MAX_TRANSFER_BYTES);
    cr_assert_eq(link_borrow_slab(job.link, &slab, &job.error), -ENOSPC);
    job_close(&earlier);

    server_fixture_await_lent(&server, 0);
    slab = job_borrow(&job);
    for (uint32_t at = 0; at < SLAB_BYTES; at += MAX_TRANSFER_BYTES) {
        memset(job.memory, 1, MAX_TRANSFER_BYTES);
        job_move(&job, TRANSFER_READ, slab, at, MAX_TRANSFER_BYTES);
        cr_assert(is_filled_with(job.memory, MAX_TRANSFER_BYTES, 0));
    }
    end();
}

Test(lending, many_slabs_stay_distinct)
{
    struct slab slabs[70];
    begin("280M");
    for (size_t i = 0; i < COUNT_OF(slabs); i++) {
        slabs[i] = job_borrow(&job);
        job_check_round_trip(&job, slabs[i], (uint8_t)i);
    }
    for (size_t i = 0; i < COUNT_OF(slabs); i++) {
        job_move(&job, TRANSFER_READ, slabs[i], 0, PAGE_BYTES);
        cr_assert(is_filled_with(job.memory, PAGE_BYTES, (uint8_t)i));
        cr_assert_eq(link_return_slab(job.link, &slabs[i], &job.error), 0);
    }
    end();
}

Test(lending, slabs_are_resident_while_lent_and_no_longer)
{
    struct slab slabs[8];
    begin("32M");
    uint64_t idle = process_status(server.pid, "RssAnon:") * KIB;
    for (size_t i = 0; i < COUNT_OF(slabs); i++)
        slabs[i] = job_borrow(&job);
    uint64_t lending = process_status(server.pid, "RssAnon:") * KIB;
    for (size_t i = 0; i < COUNT_OF(slabs); i++)
        cr_assert_eq(link_return_slab(job.link, &slabs[i], &job.error), 0);
    cr_assert_geq(lending, idle + 28 * MIB);
    cr_assert_leq(process_status(server.pid, "RssAnon:") * KIB, lending - 28 * MIB);
    end();
}

/* Changes to the server's address space queue behind other jobs' page faults. */
Test(lending, a_borrow_maps_no_memory)
{
    begin("32M");
    job_borrow(&job);
    uint64_t mapped = process_status(server.pid, "VmData:") * KIB;
    for (int i = 0; i < 7; i++)
        job_borrow(&job);
    cr_assert_lt(process_status(server.pid, "VmData:") * KIB, mapped + 4 * SLAB_BYTES);
    end();
}

Test(lending, a_job_that_ends_without_a_goodbye_is_taken_back_after_its_grace)
{
    setenv("FARPAGE_MEMSERVER_GRACE", "200ms", 1);
    server_fixture_start(&server, "8M");
    pid_t child = fork();
    if (child == 0) {
        struct slab slab;
        bool borrowed =
            link_open(&server.address, NULL, LONG_TIMEOUT, &job.link, &job.error) == 0 &&
            arena_create(PAGE_BYTES, &job.arena) == 0 &&
            channel_open(job.link, job.arena, 1, &job.channel, &job.error) == 0 &&
            link_borrow_slab(job.link, &slab, &job.error) == 0;
        _exit(borrowed ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status;
    cr_assert_eq(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
    cr_assert_eq(status, 0);
    server_fixture_await_log(&server, "without a goodbye");
    server_fixture_await_log(&server, "--grace is over");
    server_fixture_await_lent(&server, 0);
    server_fixture_stop(&server);
}

static void assert_refused(enum transfer_kind kind, struct slab slab, uint32_t offset)
{
    cr_assert_lt(job_transfer(&job, kind, slab, offset, PAGE_BYTES), 0);
    assert_contains(job.error.text, link_name(job.link));
}

static void reopen_channel(void)
{
    channel_close(job.channel);
    cr_assert_eq(channel_open(job.link, job.arena, 4, &job.channel, &job.error), 0);
}

Test(lending, a_transfer_past_the_end_of_a_slab_fails)
{
    begin("8M");
    struct slab slab = job_borrow(&job);
    assert_refused(TRANSFER_READ, slab, SLAB_BYTES - PAGE_BYTES + 1);
    reopen_channel();
    assert_refused(TRANSFER_WRITE, slab, UINT32_MAX);
    reopen_channel();
    job_check_round_trip(&job, slab, 3);
    end();
}

Test(lending, a_returned_slab_is_out_of_reach)
{
    begin("8M");
    struct slab slab = job_borrow(&job);
    cr_assert_eq(link_return_slab(job.link, &slab, &job.error), 0);
    cr_assert_eq(link_return_slab(job.link, &slab, &job.error), -EPROTO);
    assert_refused(TRANSFER_WRITE, slab, 0);
    end();
}

Test(lending, the_slab_of_another_job_is_out_of_reach)
{
    begin("8M");
    struct job owner;
    job_open(&owner, &server.address, 4, LONG_TIMEOUT);
    struct slab slab = job_borrow(&owner);
    job_check_round_trip(&owner, slab, 7);

    assert_refused(TRANSFER_READ, slab, 0);
    cr_assert(is_filled_with(job.memory, PAGE_BYTES, 0));
    reopen_channel();
    assert_refused(TRANSFER_WRITE, slab, 0);
    job_move(&owner, TRANSFER_READ, slab, 0, PAGE_BYTES);
    cr_assert(is_filled_with(owner.memory, PAGE_BYTES, 7));
    job_close(&owner);
    end();
}
