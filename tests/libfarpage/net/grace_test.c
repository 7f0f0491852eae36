#include "job.h"

#include "options.h"
#include "raw_client.h"
#include "session/job_table.h"

#include <errno.h>
#include <unistd.h>

static struct server_fixture server;
static struct job job;

static void await_lost_jobs(uint32_t count)
{
    for (uint64_t start = clock_now();
         raw_administer(&server, WIRE_SURVEY, NULL).server_usage.lost_jobs != count;
         clock_sleep(MILLISECOND))
        cr_assert_lt(clock_now() - start, LONG_TIMEOUT);
}

static enum wire_status try_resuming(struct raw_session session, int *socket)
{
    *socket = raw_connect(&server, WIRE_RESUMPTION, session);
    return raw_call(*socket, WIRE_RESUME, 1).status;
}

Test(grace, a_job_that_hung_up_keeps_its_slabs_until_another_needs_the_room)
{
    struct raw_session earlier;
    struct raw_session later;
    server_fixture_start(&server, "12M");
    close(raw_begin_session(&server, &earlier));
    close(raw_begin_session(&server, &later));
    await_lost_jobs(2);

    job_open(&job, &server.address, 1, LONG_TIMEOUT);
    job_borrow(&job);
    cr_assert_eq(link_server_usage(job.link).lent, 3 * SLAB_BYTES);
    cr_assert_eq(link_server_usage(job.link).jobs, 1);
    job_borrow(&job);
    server_fixture_await_log(&server, "another job needs the room");

    int socket;
    cr_assert_eq(try_resuming(earlier, &socket), WIRE_NO_SESSION);
    assert_hung_up(socket);
    cr_assert_eq(try_resuming(later, &socket), WIRE_OK);
    struct slab slab;
    cr_assert_eq(link_borrow_slab(job.link, &slab, &job.error), -ENOSPC);
    close(socket);
    job_close(&job);
    server_fixture_stop(&server);
}

Test(grace, by_default_it_outlasts_the_half_hour_that_a_job_waits)
{
    struct options options;
    struct error error;
    cr_assert_eq(options_load(&options, 1, (char *[]){"server", NULL}, &error), 0, "%s",
                 error.text);
    cr_assert_eq(options.grace, 35 * (60 * SECOND));
}

Test(grace, killed_jobs_in_a_row_keep_none_from_running)
{
    server_fixture_start(&server, "4M");
    for (int i = 0; i < 9; i++) {
        struct raw_session session;
        close(raw_begin_session(&server, &session));
        await_lost_jobs(1);
    }
    server_fixture_stop(&server);
}

Test(grace, a_draining_server_does_not_wait_out_a_job_that_hung_up)
{
    struct raw_session session;
    server_fixture_start(&server, "4M");
    close(raw_begin_session(&server, &session));
    raw_administer(&server, WIRE_DRAIN, NULL);
    server_fixture_await_log(&server, "the server is draining");
    server_fixture_await_lent(&server, 0);
    server_fixture_stop(&server);
}

/* Keepalive takes minutes to find a machine gone, so this drives the server's job table itself. */
static struct slab_allocator allocator;
static struct job_table job_table;

static void *vanish(void *tenant)
{
    job_table_await_return(&job_table, tenant, WIRE_VANISHED);
    return NULL;
}

Test(grace, a_job_that_vanished_keeps_its_slabs_from_others)
{
    int sockets[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets), 0);
    cr_assert_eq(slab_allocator_init(&allocator, SLAB_BYTES), 0);
    job_table_init(&job_table, &allocator, LONG_TIMEOUT);
    struct tenant *tenant = job_table_admit(&job_table, "vanishing", "", sockets[0]);
    struct wire_hello hello =
        raw_hello(WIRE_RESUMPTION, (struct raw_session){tenant_number(tenant),
                                                        session_token(tenant_session(tenant))});
    cr_assert_eq(session_lend(tenant_session(tenant), false, &(struct wire_answer){0}), WIRE_OK);

    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, vanish, tenant), 0);
    while (job_table_usage(&job_table).lost_jobs == 0)
        clock_sleep(MILLISECOND);
    cr_assert_not(job_table_make_room(&job_table));
    cr_assert_eq(job_table_resume(&job_table, &hello, 1, sockets[1], &tenant), WIRE_OK);
    pthread_join(thread, NULL);
    struct wire_server_usage server_usage = job_table_usage(&job_table);
    cr_assert(server_usage.jobs == 1 && server_usage.lent == SLAB_BYTES);
    job_table_dismiss(&job_table, tenant);
}
