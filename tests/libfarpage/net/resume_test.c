#include "job.h"

#include "net/wire/peer.h"
#include "raw_client.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define BRIEF_ATTEMPT (100 * MILLISECOND)

static struct server_fixture server;
static struct job job;
static struct slab slab;

static void begin(void)
{
    server_fixture_start(&server, "16M");
    job_open(&job, &server.address, 4, LONG_TIMEOUT);
    slab = job_borrow(&job);
    job_check_round_trip(&job, slab, 1);
}

static void end(void)
{
    job_close(&job);
    server_fixture_await_lent(&server, 0);
    server_fixture_stop(&server);
}

static void reopen_channel(void)
{
    channel_close(job.channel);
    cr_assert_eq(channel_open(job.link, job.arena, 4, &job.channel, &job.error), 0, "%s",
                 job.error.text);
}

static void resume(void)
{
    cr_assert_eq(link_resume(job.link, LONG_TIMEOUT, &job.error), 0, "%s", job.error.text);
}

static void assert_page_survived(void)
{
    reopen_channel();
    memset(job.memory, 0, PAGE_BYTES);
    job_move(&job, TRANSFER_READ, slab, 0, PAGE_BYTES);
    cr_assert(is_filled_with(job.memory, PAGE_BYTES, 1));
}

Test(resume, pages_survive_a_lost_connection)
{
    begin();
    server_fixture_sever(&server);
    server_fixture_await_log(&server, "hung up");
    cr_assert_lt(link_poll(job.link, WIRE_CAN_LEAVE, &job.error), 0);
    assert_contains(job.error.text, "lost the connection to server");
    resume();
    assert_page_survived();
    job_check_round_trip(&job, job_borrow(&job), 2);
    end();
}

Test(resume, an_earlier_channel_cannot_write)
{
    begin();
    resume();
    memset(job.memory, 2, PAGE_BYTES);
    cr_assert_lt(job_transfer(&job, TRANSFER_WRITE, slab, 0, PAGE_BYTES), 0);
    assert_page_survived();
    end();
}

Test(resume, writes_that_were_on_their_way_never_land_afterwards)
{
    static struct {
        struct wire_request request;
        uint8_t byte;
    } __attribute__((packed)) writes[2000];
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        writes[i].request = (struct wire_request){WIRE_WRITE, 0, 0, 1};
        writes[i].byte = 1;
    }
    server_fixture_start(&server, "4M");
    struct raw_session session;
    int control = raw_begin_session(&server, &session);
    int old_data = raw_connect(&server, WIRE_DATA, session);
    int resumed = raw_connect(&server, WIRE_RESUMPTION, session);
    cr_assert_eq(socket_send(old_data, writes, sizeof writes, NULL), 0);
    cr_assert_eq(raw_call(resumed, WIRE_RESUME, 1).status, WIRE_OK);

    int data = raw_connect(&server, WIRE_DATA, session);
    writes[0].byte = 2;
    struct wire_reply reply;
    cr_assert_eq(socket_send(data, writes, sizeof writes[0], NULL), 0);
    cr_assert_eq(socket_receive(data, &reply, sizeof reply, NULL), 0);
    socket_send(old_data, &writes[1], sizeof writes[1], NULL);
    while (socket_receive(old_data, &reply, sizeof reply, NULL) == 0)
        continue;

    struct wire_request read = {WIRE_READ, 0, 0, 1};
    uint8_t byte;
    cr_assert_eq(socket_send(data, &read, sizeof read, NULL), 0);
    cr_assert_eq(socket_receive(data, &reply, sizeof reply, NULL), 0);
    cr_assert_eq(socket_receive(data, &byte, 1, NULL), 0);
    cr_assert_eq(byte, 2);
    assert_hung_up(control);
    server_fixture_stop(&server);
}

Test(resume, an_abort_fails_calls_unseen_by_the_server)
{
    begin();
    link_abort_call(job.link);
    struct slab another;
    cr_assert_eq(link_borrow_slab(job.link, &another, &job.error), -ECANCELED);
    cr_assert_eq(link_poll(job.link, WIRE_CAN_LEAVE, &job.error), -ECANCELED);
    job_check_round_trip(&job, slab, 1);
    struct wire_server_usage server_usage = raw_administer(&server, WIRE_SURVEY, NULL).server_usage;
    cr_assert(server_usage.jobs == 1 && server_usage.lost_jobs == 0 &&
              server_usage.lent == SLAB_BYTES);
    resume();
    cr_assert_eq(link_poll(job.link, WIRE_CAN_LEAVE, &job.error), 0);
    end();
}

static void *abort_once_sent(void *unused)
{
    server_fixture_await_unread(&server);
    link_abort_call(job.link);
    return unused;
}

/* The server gets the call, and the job never reads the answer. NULL borrows. */
static void lose_answer(const struct slab *returned)
{
    pthread_t thread;
    struct slab lent;
    server_fixture_freeze(&server);
    cr_assert_eq(pthread_create(&thread, NULL, abort_once_sent, NULL), 0);
    int status = returned ? link_return_slab(job.link, returned, &job.error)
                          : link_borrow_slab(job.link, &lent, &job.error);
    cr_assert_eq(status, -ECANCELED);
    pthread_join(thread, NULL);
}

Test(resume, a_borrow_without_an_answer_is_undone_once)
{
    begin();
    lose_answer(NULL);
    server_fixture_thaw(&server);
    server_fixture_await_lent(&server, 2 * SLAB_BYTES);
    resume();
    cr_assert_eq(link_server_usage(job.link).lent, SLAB_BYTES);
    job_borrow(&job);
    resume();
    cr_assert_eq(link_server_usage(job.link).lent, 2 * SLAB_BYTES);
    assert_page_survived();
    end();
}

Test(resume, returns_are_completed_whether_or_not_they_arrived)
{
    begin();
    struct slab others[] = {job_borrow(&job), job_borrow(&job), job_borrow(&job)};
    lose_answer(&others[0]);
    cr_assert_lt(link_return_slab(job.link, &others[1], &job.error), 0);
    cr_assert_lt(link_return_slab(job.link, &others[2], &job.error), 0);
    server_fixture_thaw(&server);
    server_fixture_await_lent(&server, 3 * SLAB_BYTES);
    resume();
    cr_assert_eq(link_server_usage(job.link).lent, SLAB_BYTES);
    assert_page_survived();
    end();
}

Test(resume, attempts_pile_up_in_a_frozen_server_and_do_no_harm)
{
    begin();
    server_fixture_freeze(&server);
    for (int i = 0; i < 5; i++) {
        cr_assert_eq(link_resume(job.link, BRIEF_ATTEMPT, &job.error), -ETIMEDOUT);
        assert_contains(job.error.text, link_name(job.link));
        assert_contains(job.error.text, "has not answered for 100 ms");
    }
    cr_assert_eq(link_renew(job.link, BRIEF_ATTEMPT, &job.error), -ETIMEDOUT);
    server_fixture_thaw(&server);
    resume();
    assert_page_survived();
    job_borrow(&job);
    end();
}

Test(resume, a_stale_attempt_never_displaces_a_newer_one)
{
    server_fixture_start(&server, "4M");
    struct raw_session session;
    int first = raw_begin_session(&server, &session);
    int newer = raw_connect(&server, WIRE_RESUMPTION, session);
    cr_assert_eq(raw_call(newer, WIRE_RESUME, 3).status, WIRE_OK);
    assert_hung_up(first);
    for (uint32_t attempt = 2; attempt <= 3; attempt++) {
        int stale = raw_connect(&server, WIRE_RESUMPTION, session);
        cr_assert_eq(raw_call(stale, WIRE_RESUME, attempt).status, WIRE_SUPERSEDED);
        assert_hung_up(stale);
    }
    cr_assert_eq(raw_call(newer, WIRE_RETURN, 0).status, WIRE_OK);
    close(newer);
    server_fixture_stop(&server);
}

Test(resume, of_simultaneous_attempts_the_newest_wins)
{
    int sockets[8];
    server_fixture_start(&server, "4M");
    struct raw_session session;
    int first = raw_begin_session(&server, &session);
    for (size_t i = 0; i < COUNT_OF(sockets); i++)
        sockets[i] = raw_connect(&server, WIRE_RESUMPTION, session);
    server_fixture_freeze(&server);
    for (size_t i = 0; i < COUNT_OF(sockets); i++) {
        struct wire_call call = {WIRE_RESUME, (uint32_t)i + 1};
        cr_assert_eq(socket_send(sockets[i], &call, sizeof call, NULL), 0);
    }
    server_fixture_thaw(&server);

    struct wire_answer answer;
    int newest = sockets[COUNT_OF(sockets) - 1];
    for (size_t i = 0; sockets[i] != newest; i++) {
        while (socket_receive(sockets[i], &answer, sizeof answer, NULL) == 0)
            continue;
    }
    cr_assert_eq(socket_receive(newest, &answer, sizeof answer, NULL), 0);
    cr_assert_eq(answer.status, WIRE_OK);
    cr_assert_eq(raw_call(newest, WIRE_RETURN, 0).status, WIRE_OK);
    assert_hung_up(first);
    server_fixture_stop(&server);
}

static void assert_stale_then_renew(void)
{
    cr_assert_eq(link_resume(job.link, LONG_TIMEOUT, &job.error), -ESTALE, "%s", job.error.text);
    assert_contains(job.error.text, link_name(job.link));
    cr_assert_eq(link_renew(job.link, LONG_TIMEOUT / 2, &job.error), 0, "%s", job.error.text);
    cr_assert_eq(link_server_usage(job.link).lent, 0);
    cr_assert_eq(link_transport(job.link), server.address.transport);
}

Test(resume, a_job_that_outstayed_its_grace_begins_anew)
{
    setenv("FARPAGE_MEMSERVER_GRACE", "0s", 1);
    begin();
    server_fixture_sever(&server);
    server_fixture_await_lent(&server, 0);
    assert_stale_then_renew();
    reopen_channel();
    job_check_round_trip(&job, job_borrow(&job), 2);
    end();
}

static atomic_bool watching = true;

/* Does what a job's other threads may do meanwhile, for ThreadSanitizer to judge. */
static void *use_link(void *unused)
{
    for (; watching; clock_sleep(MILLISECOND)) {
        struct transfer *done;
        struct error error;
        channel_reap(job.channel, &done, &error);
        cr_assert_eq(link_slab_bytes(job.link), SLAB_BYTES);
        cr_assert_not_null(strchr(link_name(job.link), ':'));
        cr_assert_eq(link_transport(job.link), server.address.transport);
        link_abort_call(job.link);
    }
    return unused;
}

Test(resume, a_restarted_server_is_never_taken_for_the_old_one)
{
    begin();
    server_fixture_kill(&server);
    cr_assert_lt(link_return_slab(job.link, &slab, &job.error), 0);
    cr_assert_eq(link_resume(job.link, LONG_TIMEOUT, &job.error), -ECONNREFUSED);
    assert_contains(job.error.text, link_name(job.link));
    assert_contains(job.error.text, strerror(ECONNREFUSED));

    server_fixture_restart(&server, "8M");
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, use_link, NULL), 0);
    assert_stale_then_renew();
    resume();
    watching = false;
    pthread_join(thread, NULL);
    cr_assert_eq(link_server_usage(job.link).capacity, 2 * SLAB_BYTES);
    cr_assert_eq(link_peer(job.link)->timeout, LONG_TIMEOUT);

    /* The return that the old server missed must not take the new slab of that id. */
    resume();
    slab = job_borrow(&job);
    resume();
    reopen_channel();
    job_check_round_trip(&job, slab, 2);
    end();
}

Test(resume, closing_with_a_call_unanswered_still_says_goodbye)
{
    begin();
    lose_answer(NULL);
    job_close(&job);
    server_fixture_thaw(&server);
    server_fixture_await_log(&server, "has left");
    server_fixture_await_lent(&server, 0);
    server_fixture_stop(&server);
}

Test(resume, links_know_their_server_and_host)
{
    struct server_fixture servers[3];
    struct link *links[4];
    const char *const listens[] = {"127.0.0.1:0", "127.0.0.1:0", "127.0.0.2:0"};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        size_t index = i % COUNT_OF(servers);
        const char *const arguments[] = {"--listen", listens[index], "--capacity=4M", NULL};
        if (i == index)
            cr_assert(server_fixture_launch(&servers[i], arguments));
        servers[index].address.transport = TRANSPORT_TCP;
        cr_assert_eq(link_open(&servers[index].address, NULL, LONG_TIMEOUT, &links[i], &job.error),
                     0);
    }
    cr_assert(link_same_host(links[0], links[1]) && !link_same_server(links[0], links[1]));
    cr_assert(!link_same_host(links[0], links[2]) && !link_same_server(links[0], links[2]));
    cr_assert(link_same_host(links[0], links[3]) && link_same_server(links[0], links[3]));
    cr_assert_eq(link_server_usage(links[3]).jobs, 2);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        link_close(links[i]);
    for (size_t i = 0; i < COUNT_OF(servers); i++)
        server_fixture_stop(&servers[i]);
}
