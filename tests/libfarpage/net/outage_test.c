#include "job.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>

static struct server_fixture server;
static struct job job;
static struct slab slab;

static void begin(uint64_t timeout)
{
    server_fixture_start(&server, "16M");
    job_open(&job, &server.address, 4, timeout);
    slab = job_borrow(&job);
    job_check_round_trip(&job, slab, 1);
}

/* Only over TCP does a transfer need the server's process. */
static void begin_frozen_on_tcp(uint64_t timeout)
{
    server_fixture_start(&server, "16M");
    server.address.transport = TRANSPORT_TCP;
    job_open(&job, &server.address, 4, timeout);
    slab = job_borrow(&job);
    server_fixture_freeze(&server);
}

static void end(void)
{
    job_close(&job);
    server_fixture_stop(&server);
}

static void check_dead_server(void)
{
    begin(LONG_TIMEOUT);
    server_fixture_kill(&server);
    int status = job_transfer(&job, TRANSFER_READ, slab, 0, PAGE_BYTES);
    cr_assert(status < 0 && status != -ETIMEDOUT, "%d: %s", status, job.error.text);
    assert_contains(job.error.text, link_name(job.link));

    struct transfer *done;
    struct error again;
    cr_assert_not(channel_prepare_wait(job.channel));
    cr_assert_eq(channel_reap(job.channel, &done, &again), status);
    cr_assert_str_eq(again.text, job.error.text);

    cr_assert_lt(link_borrow_slab(job.link, &slab, &again), 0);
    assert_contains(again.text, link_name(job.link));
    struct channel *channel;
    cr_assert_lt(channel_open(job.link, job.arena, 1, &channel, &again), 0);
    assert_contains(again.text, link_name(job.link));
    end();
}

Test(outage, a_dead_server_fails_the_channel_for_good)
{
    check_dead_server();
}

Test(outage, a_dead_server_is_noticed_without_io_uring)
{
    refuse_system_call(SYS_io_uring_setup, EPERM);
    check_dead_server();
}

Test(outage, a_frozen_server_times_out)
{
    begin_frozen_on_tcp(SHORT_TIMEOUT);
    cr_assert_eq(job_transfer(&job, TRANSFER_READ, slab, 0, PAGE_BYTES), -ETIMEDOUT);
    assert_contains(job.error.text, link_name(job.link));
    assert_contains(job.error.text, "--server-timeout");
    end();
}

static void submit_unanswered_read(void)
{
    memset(job.memory, 0xaa, PAGE_BYTES);
    job.single = (struct transfer){
        .kind = TRANSFER_READ, .slab = slab, .length = PAGE_BYTES, .buffer = job.memory};
    channel_submit(job.channel, &job.single);
    struct transfer *done;
    cr_assert_eq(channel_reap(job.channel, &done, &job.error), 0);
    cr_assert(channel_prepare_wait(job.channel));
}

Test(outage, a_thawed_server_answers_what_waited)
{
    begin_frozen_on_tcp(LONG_TIMEOUT);
    submit_unanswered_read();
    server_fixture_thaw(&server);
    struct transfer *done;
    cr_assert_eq(job_await(&job, &done), 1);
    cr_assert(is_filled_with(job.memory, PAGE_BYTES, 0));
    end();
}

Test(outage, a_late_reply_does_not_land_after_closing)
{
    begin_frozen_on_tcp(LONG_TIMEOUT);
    submit_unanswered_read();
    channel_close(job.channel);
    server_fixture_thaw(&server);
    link_close(job.link);
    server_fixture_await_lent(&server, 0);
    cr_assert(is_filled_with(job.memory, PAGE_BYTES, 0xaa));
    arena_destroy(job.arena);
    server_fixture_stop(&server);
}

static void *borrow_in_thread(void *status)
{
    struct slab another;
    *(int *)status = link_borrow_slab(job.link, &another, &job.error);
    return NULL;
}

Test(outage, an_interrupt_frees_a_call_to_a_frozen_server)
{
    begin(LONG_TIMEOUT);
    server_fixture_freeze(&server);
    pthread_t thread;
    int status = 0;
    cr_assert_eq(pthread_create(&thread, NULL, borrow_in_thread, &status), 0);
    link_interrupt(job.link);
    cr_assert_eq(pthread_join(thread, NULL), 0);
    cr_assert_lt(status, 0);
    cr_assert_lt(link_return_slab(job.link, &slab, &job.error), 0);
    end();
}

Test(outage, a_job_that_stopped_reading_holds_no_slab_after_resuming)
{
    enum {
        COUNT = 400
    };
    static struct transfer transfers[COUNT];
    server_fixture_start(&server, "16M");
    server.address.transport = TRANSPORT_TCP;
    job_open(&job, &server.address, COUNT, LONG_TIMEOUT);
    slab = job_borrow(&job);
    for (size_t i = 0; i < COUNT; i++) {
        transfers[i] = (struct transfer){.kind = TRANSFER_READ,
                                         .slab = slab,
                                         .length = MAX_TRANSFER_BYTES,
                                         .buffer = job.memory};
        channel_submit(job.channel, &transfers[i]);
    }
    struct transfer *done;
    cr_assert_gt(job_await(&job, &done), 0);
    cr_assert_eq(link_resume(job.link, LONG_TIMEOUT, &job.error), 0, "%s", job.error.text);
    cr_assert_eq(link_return_slab(job.link, &slab, &job.error), 0);
    cr_assert_eq(server_fixture_lent(&server), 0);
    end();
}
