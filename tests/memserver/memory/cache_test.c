#include "../../libfarpage/base/seeded.h"
#include "base/clock.h"
#include "cached_server.h"
#include "net/transfer/handle.h"

#include <glob.h>
#include <pthread.h>
#include <unistd.h>

enum {
    SLABS = 6,
    THREADS = 2,
    BATCH = 8,
    REGISTRATIONS = 8,
};

static struct server_fixture server;
static struct job job;

static void assert_pinned_slabs(uint64_t count)
{
    cr_assert_eq(process_status(server.pid, "VmPin:") * KIB / SLAB_BYTES, count);
}

Test(cache, slabs_that_fit_stay_registered, .init = need_device)
{
    start_with_cache(&server, "12M");
    job_open(&job, &server.address, 4, LONG_TIMEOUT);
    struct slab slabs[3];
    for (size_t i = 0; i < COUNT_OF(slabs); i++)
        slabs[i] = job_borrow(&job);
    assert_pinned_slabs(0);
    for (size_t i = 0; i < COUNT_OF(slabs); i++) {
        job_check_round_trip(&job, slabs[i], 1);
        assert_pinned_slabs(i + 1);
    }
    for (uint8_t round = 0; round < 40; round++) {
        job_poll(&job);
        job_check_round_trip(&job, slabs[0], round);
    }
    for (size_t i = 0; i < COUNT_OF(slabs); i++)
        cr_assert(slabs[i].handle->grant.serial == i + 1 && slabs[i].handle->recalled == 0);
    job_close(&job);
    assert_pinned_slabs(0);
    server_fixture_stop(&server);
}

Test(cache, a_hot_slab_takes_the_place_of_a_cold_one, .init = need_device)
{
    start_with_cache(&server, "4M");
    job_open(&job, &server.address, 4, LONG_TIMEOUT);
    struct slab cold = job_await_handle(&job, job_borrow(&job));
    job_check_round_trip(&job, cold, 7);
    struct slab hot = job_await_handle(&job, job_borrow(&job));
    assert_pinned_slabs(1);
    cr_assert_eq(job_try_key(&job, TRANSFER_READ, hot), 0);
    cr_assert_lt(job_try_key(&job, TRANSFER_READ, cold), 0);
    job_move(&job, TRANSFER_READ, cold, 0, PAGE_BYTES);
    cr_assert(is_filled_with(job.memory, PAGE_BYTES, 7));
    job_close(&job);
    server_fixture_stop(&server);
}

Test(cache, a_suspended_job_loses_its_handle_and_carries_on, .init = need_device)
{
    struct job suspended;
    start_with_cache(&server, "4M");
    job_open(&suspended, &server.address, 4, LONG_TIMEOUT);
    struct slab slab = job_await_handle(&suspended, job_borrow(&suspended));
    job_check_round_trip(&suspended, slab, 7);

    job_open(&job, &server.address, 4, LONG_TIMEOUT);
    job_await_handle(&job, job_borrow(&job));
    server_fixture_await_log(&server, "revoking a handle");
    assert_pinned_slabs(1);
    for (int polls = 0; polls < 2; polls++, job_poll(&suspended)) {
        memset(suspended.memory, 0, PAGE_BYTES);
        job_move(&suspended, TRANSFER_READ, slab, 0, PAGE_BYTES);
        cr_assert(is_filled_with(suspended.memory, PAGE_BYTES, 7));
    }
    job_close(&job);
    job_await_handle(&suspended, slab);
    job_close(&suspended);
    server_fixture_stop(&server);
}

Test(cache, a_resumed_job_keeps_using_handles, .init = need_device)
{
    start_with_cache(&server, "4M");
    job_open(&job, &server.address, 4, LONG_TIMEOUT);
    struct slab first = job_await_handle(&job, job_borrow(&job));
    job_check_round_trip(&job, first, 7);
    server_fixture_sever(&server);
    cr_assert_eq(link_resume(job.link, LONG_TIMEOUT, &job.error), 0, "%s", job.error.text);
    channel_close(job.channel);
    cr_assert_eq(channel_open(job.link, job.arena, 4, &job.channel, &job.error), 0);
    job_await_handle(&job, job_borrow(&job));
    job_move(&job, TRANSFER_READ, first, 0, PAGE_BYTES);
    cr_assert(is_filled_with(job.memory, PAGE_BYTES, 7));
    job_close(&job);
    server_fixture_stop(&server);
}

static size_t open_descriptors(void)
{
    glob_t found;
    cr_assert_eq(glob("/proc/self/fd/*", 0, NULL, &found), 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

Test(cache, a_new_session_leaves_no_connection_of_the_last_open, .init = need_device)
{
    start_with_cache(&server, "4M");
    cr_assert_eq(link_open(&server.address, NULL, LONG_TIMEOUT, &job.link, &job.error), 0);
    size_t before = open_descriptors();
    cr_assert_eq(link_renew(job.link, LONG_TIMEOUT, &job.error), 0, "%s", job.error.text);
    cr_assert_eq(open_descriptors(), before);
    job_poll(&job);
    link_close(job.link);
    server_fixture_stop(&server);
}

static struct slab slabs[SLABS];
static _Atomic uint32_t hot_slab;
static atomic_bool is_over;

/* Each thread has a part of every slab, and each transfer of a batch a part of that. */
struct mover {
    struct job job;
    uint32_t index;
    pthread_t thread;
};

static void move_batch(struct job *own, struct transfer *batch, enum transfer_kind kind)
{
    for (int i = 0; i < BATCH; i++) {
        batch[i].kind = kind;
        channel_submit(own->channel, &batch[i]);
    }
    struct transfer *done;
    while (channel_outstanding(own->channel) > 0)
        cr_assert_gt(job_await(own, &done), 0, "%s", own->error.text);
}

static void *keep_moving(void *argument)
{
    struct mover *mover = argument;
    struct seeded seeded = {{(unsigned short)mover->index, 0, 0}};
    struct transfer batch[BATCH];
    for (uint8_t value = 0; !is_over; value++) {
        for (uint32_t i = 0; i < BATCH; i++) {
            uint32_t offset = (mover->index * BATCH + i) * MAX_TRANSFER_BYTES;
            uint64_t longest = i == 0 ? MAX_TRANSFER_BYTES : PAGE_BYTES;
            batch[i] = (struct transfer){
                .slab = slabs[seeded_below(&seeded, 4) ? hot_slab : seeded_below(&seeded, SLABS)],
                .offset = offset,
                .length = (uint32_t)(1 + seeded_below(&seeded, longest)),
                .buffer = job.memory + offset};
            for (uint32_t at = 0; at < batch[i].length; at++)
                batch[i].buffer[at] = (uint8_t)(value + at % 251);
        }
        move_batch(&mover->job, batch, TRANSFER_WRITE);
        for (uint32_t i = 0; i < BATCH; i++)
            memset(batch[i].buffer, 0, batch[i].length);
        move_batch(&mover->job, batch, TRANSFER_READ);
        for (uint32_t i = 0; i < BATCH; i++)
            for (uint32_t at = 0; at < batch[i].length; at++)
                if (batch[i].buffer[at] != (uint8_t)(value + at % 251))
                    cr_assert_fail("byte %u of %u differs", at, batch[i].length);
    }
    return NULL;
}

Test(cache, recalls_break_no_transfer_in_flight, .init = need_device)
{
    start_with_cache(&server, "8M");
    job_open(&job, &server.address, 4, LONG_TIMEOUT);
    for (int i = 0; i < SLABS; i++)
        slabs[i] = job_borrow(&job);
    struct mover movers[THREADS];
    for (uint32_t i = 0; i < THREADS; i++) {
        movers[i] = (struct mover){.job = job, .index = i};
        cr_assert_eq(channel_open(job.link, job.arena, BATCH, &movers[i].job.channel, &job.error),
                     0);
        cr_assert_eq(pthread_create(&movers[i].thread, NULL, keep_moving, &movers[i]), 0);
    }

    uint64_t start = clock_now();
    for (uint64_t serial = 0; serial < REGISTRATIONS; clock_sleep(20 * MILLISECOND)) {
        cr_assert_lt(clock_now() - start, LONG_TIMEOUT);
        job_poll(&job);
        cr_assert_lt(process_status(server.pid, "VmPin:") * KIB, 3 * SLAB_BYTES);
        struct handle *handle = slabs[hot_slab].handle;
        mutex_lock(&handle->lock);
        if (handle->grant.serial > handle->recalled) {
            serial = max_u64(serial, handle->grant.serial);
            hot_slab = (hot_slab + 1) % SLABS;
        }
        mutex_unlock(&handle->lock);
    }
    is_over = true;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(movers[i].thread, NULL);
        channel_close(movers[i].job.channel);
    }
    job_close(&job);
    server_fixture_stop(&server);
}
