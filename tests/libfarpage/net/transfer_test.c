#include "job.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each lane owns a part of the arena and of every slab, so that transfers never overlap. */
enum {
    MODEL_SLABS = 2,
    LANES = ARENA_BYTES / MAX_TRANSFER_BYTES,
    LANE_SPAN = SLAB_BYTES / LANES
};

struct model {
    struct job job;
    unsigned short random[3];
    struct slab slabs[MODEL_SLABS];
    uint8_t contents[MODEL_SLABS][SLAB_BYTES];
    struct transfer lanes[LANES];
};

static struct server_fixture server;

static void start_server(void)
{
    server_fixture_start(&server, "64M");
}

static void stop_server(void)
{
    server_fixture_stop(&server);
}

TestSuite(transfer, .init = start_server);

static uint32_t below(struct model *model, uint32_t bound)
{
    return (uint32_t)nrand48(model->random) % bound;
}

static void submit_random(struct model *model, struct transfer *transfer)
{
    static const uint32_t longest[] = {16, PAGE_BYTES, 2 * PAGE_BYTES, MAX_TRANSFER_BYTES};
    uint32_t lane = (uint32_t)(transfer - model->lanes);
    uint32_t slab = below(model, MODEL_SLABS);
    uint32_t length = 1 + below(model, longest[below(model, COUNT_OF(longest))]);
    uint32_t offset = lane * LANE_SPAN + below(model, LANE_SPAN - length + 1);
    *transfer = (struct transfer){
        .kind = below(model, 2) ? TRANSFER_READ : TRANSFER_WRITE,
        .slab = model->slabs[slab],
        .offset = offset,
        .length = length,
        .buffer = model->job.memory + (size_t)lane * MAX_TRANSFER_BYTES,
        .owner = &model->contents[slab][offset],
        .group = below(model, 2) ? model : NULL,
        .is_urgent = below(model, 4) == 0,
    };
    uint32_t noise = below(model, INT32_MAX);
    for (uint32_t i = 0; i < length; i++)
        transfer->buffer[i] = (uint8_t)((noise + i * i) % 251);
    if (transfer->kind == TRANSFER_WRITE)
        memcpy(transfer->owner, transfer->buffer, length);
    channel_submit(model->job.channel, transfer);
}

static struct model *model_open(uint32_t depth, unsigned short seed)
{
    struct model *model = calloc(1, sizeof *model);
    model->random[1] = seed;
    job_open(&model->job, &server.address, depth, LONG_TIMEOUT);
    for (size_t i = 0; i < MODEL_SLABS; i++)
        model->slabs[i] = job_borrow(&model->job);
    return model;
}

/* Returns what went wrong, or NULL. It asserts nothing, so that any thread may run it. */
static void *model_run(void *argument)
{
    struct model *model = argument;
    uint32_t remaining = server_fixture_rdma_host() ? 500 : 4000;
    for (size_t lane = 0; lane < LANES; lane++)
        submit_random(model, &model->lanes[lane]);

    while (channel_outstanding(model->job.channel) > 0) {
        struct transfer *done;
        int count = job_await(&model->job, &done);
        if (count < 0)
            return model->job.error.text;
        for (struct transfer *next; count > 0; count--, done = next) {
            next = done->next;
            if (memcmp(done->buffer, done->owner, done->length) != 0)
                return "a transfer differs from the model";
            if (remaining > 0) {
                remaining--;
                submit_random(model, done);
            }
        }
    }
    return NULL;
}

static void model_finish(struct model *model, const char *failure)
{
    cr_assert_null(failure, "%s", failure);
    job_close(&model->job);
    free(model);
}

static void check_against_model(uint32_t depth, unsigned short seed)
{
    struct model *model = model_open(depth, seed);
    model_finish(model, model_run(model));
}

Test(transfer, random_transfers_match_a_model_at_any_depth)
{
    check_against_model(1, 1);
    check_against_model(5, 2);
    check_against_model(1024, 3);
    stop_server();
}

Test(transfer, jobs_at_once_each_match_their_own_model)
{
    struct model *models[4];
    pthread_t threads[COUNT_OF(models)];
    for (size_t i = 0; i < COUNT_OF(models); i++)
        models[i] = model_open(8, (unsigned short)(10 + i));
    for (size_t i = 0; i < COUNT_OF(models); i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, model_run, models[i]), 0);
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        void *failure;
        cr_assert_eq(pthread_join(threads[i], &failure), 0);
        model_finish(models[i], failure);
    }
    stop_server();
}

static void drain(struct job *job)
{
    struct transfer *done;
    while (channel_outstanding(job->channel) > 0)
        cr_assert_gt(job_await(job, &done), 0, "%s", job->error.text);
}

/* More than the sockets' buffers hold goes each way, and more requests than one send carries. */
static void check_flood(void)
{
    enum {
        COUNT = 600,
        LENGTH = 32 * KIB
    };
    static struct transfer transfers[COUNT];
    struct job job;
    job_open(&job, &server.address, COUNT, LONG_TIMEOUT);
    struct slab slab = job_borrow(&job);
    memset(job.memory, 0x5a, LENGTH);

    for (int pass = 0; pass < 2; pass++) {
        uint8_t *buffer = job.memory + (size_t)pass * LENGTH;
        for (uint32_t i = 0; i < COUNT; i++) {
            transfers[i] = (struct transfer){.kind = pass ? TRANSFER_READ : TRANSFER_WRITE,
                                             .slab = slab,
                                             .offset = i * LENGTH % SLAB_BYTES,
                                             .length = LENGTH,
                                             .buffer = buffer};
            channel_submit(job.channel, &transfers[i]);
        }
        cr_assert_eq(channel_outstanding(job.channel), COUNT);
        cr_assert_not(channel_prepare_wait(job.channel), "it would sleep on unsent transfers");
        drain(&job);
        cr_assert(is_filled_with(buffer, LENGTH, 0x5a));
    }
    job_close(&job);
}

Test(transfer, a_flood_passes)
{
    check_flood();
    stop_server();
}

static void check_plain_sockets(long refused, int failure)
{
    refuse_system_call(refused, failure);
    server.address.transport = TRANSPORT_TCP;
    struct job job;
    job_open(&job, &server.address, 1, LONG_TIMEOUT);
    char path[64];
    char kind[64] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", channel_descriptor(job.channel));
    cr_assert_gt(readlink(path, kind, sizeof kind - 1), 0);
    assert_contains(kind, "eventpoll");
    job_close(&job);

    check_against_model(5, 20);
    check_flood();
    stop_server();
}

Test(transfer, plain_sockets_serve_where_io_uring_is_forbidden)
{
    check_plain_sockets(SYS_io_uring_setup, EPERM);
}

Test(transfer, plain_sockets_serve_where_a_ring_cannot_be_locked)
{
    check_plain_sockets(SYS_io_uring_setup, ENOMEM);
}

Test(transfer, plain_sockets_serve_where_a_ring_cannot_be_entered)
{
    check_plain_sockets(SYS_io_uring_enter, ENOSYS);
}

Test(transfer, a_finished_write_is_seen_by_another_channel)
{
    struct job writer;
    job_open(&writer, &server.address, 4, LONG_TIMEOUT);
    struct slab slab = job_borrow(&writer);
    struct job reader = writer;
    cr_assert_eq(channel_open(reader.link, reader.arena, 4, &reader.channel, &reader.error), 0);
    reader.memory += MAX_TRANSFER_BYTES;

    const uint32_t offset = SLAB_BYTES - MAX_TRANSFER_BYTES;
    for (uint8_t value = 1; value < 20; value++) {
        memset(writer.memory, value, MAX_TRANSFER_BYTES);
        job_move(&writer, TRANSFER_WRITE, slab, offset, MAX_TRANSFER_BYTES);
        job_move(&reader, TRANSFER_READ, slab, offset, MAX_TRANSFER_BYTES);
        cr_assert(is_filled_with(reader.memory, MAX_TRANSFER_BYTES, value));
    }
    channel_close(reader.channel);
    job_close(&writer);
    stop_server();
}

Test(transfer, an_idle_channel_lets_its_thread_sleep)
{
    struct job job;
    job_open(&job, &server.address, 4, LONG_TIMEOUT);
    job_check_round_trip(&job, job_borrow(&job), 1);
    struct transfer *done;
    cr_assert_eq(channel_reap(job.channel, &done, &job.error), 0);
    cr_assert(channel_prepare_wait(job.channel));
    cr_assert_eq(poll(&(struct pollfd){channel_descriptor(job.channel), POLLIN, 0}, 1, 0), 0);
    job_close(&job);
    stop_server();
}
