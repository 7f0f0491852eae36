#include "job.h"

#include "raw_client.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

static struct server_fixture server;
static struct job job;
static struct slab slab;

static void begin(void)
{
    server_fixture_start(&server, "16M");
    job_open(&job, &server.address, 4, LONG_TIMEOUT);
    slab = job_borrow(&job);
}

static void end(void)
{
    job_close(&job);
    server_fixture_stop(&server);
}

static enum wire_status administer(enum wire_operation operation)
{
    return raw_administer(&server, operation, NULL).status;
}

static bool hears_of_drain(enum wire_drainability drainability)
{
    cr_assert_eq(link_poll(job.link, drainability, &job.error), 0, "%s", job.error.text);
    return link_server_usage(job.link).health != WIRE_HEALTH_UP;
}

static enum wire_drainability reported_drainability(void)
{
    struct wire_job first;
    raw_administer(&server, WIRE_SURVEY, &first);
    return first.drainability;
}

Test(drain, it_lends_until_it_is_empty_and_again_when_cancelled)
{
    begin();
    cr_assert_not(link_server_usage(job.link).health != WIRE_HEALTH_UP);
    cr_assert_eq(administer(WIRE_DRAIN), WIRE_OK);
    cr_assert_eq(administer(WIRE_DRAIN), WIRE_UNCHANGED);
    struct slab second = job_borrow(&job);
    cr_assert(link_server_usage(job.link).health != WIRE_HEALTH_UP);
    cr_assert_eq(link_return_slab(job.link, &slab, &job.error), 0);
    cr_assert_eq(link_return_slab(job.link, &second, &job.error), 0);

    cr_assert_eq(link_borrow_slab(job.link, &slab, &job.error), -ENOSPC);
    assert_contains(job.error.text, "drained");
    cr_assert(hears_of_drain(WIRE_CAN_LEAVE));
    cr_assert_eq(administer(WIRE_CANCEL_DRAIN), WIRE_OK);
    cr_assert_eq(administer(WIRE_CANCEL_DRAIN), WIRE_UNCHANGED);
    job_check_round_trip(&job, job_borrow(&job), 1);
    cr_assert_not(link_server_usage(job.link).health != WIRE_HEALTH_UP);
    end();
}

Test(drain, only_a_drainability_reported_during_this_drain_counts)
{
    begin();
    cr_assert_not(hears_of_drain(WIRE_TOO_FEW_SERVERS));
    administer(WIRE_DRAIN);
    cr_assert_eq(reported_drainability(), WIRE_CAN_LEAVE);
    cr_assert(hears_of_drain(WIRE_NO_ROOM));
    cr_assert_eq(reported_drainability(), WIRE_NO_ROOM);
    server_fixture_await_log(&server, "cannot leave: its other servers have no room");
    administer(WIRE_CANCEL_DRAIN);
    administer(WIRE_DRAIN);
    cr_assert_eq(reported_drainability(), WIRE_CAN_LEAVE);

    cr_assert_eq(link_return_slab(job.link, &slab, &job.error), 0);
    cr_assert(hears_of_drain(WIRE_NO_ROOM));
    cr_assert_eq(reported_drainability(), WIRE_CAN_LEAVE);
    end();
}

static void send_stop(int number)
{
    cr_assert_eq(kill(server.pid, number), 0);
    server_fixture_await_log(&server, "for jobs to move 4 MiB away");
}

Test(drain, a_signal_ends_an_empty_server_at_once)
{
    begin();
    cr_assert_eq(link_return_slab(job.link, &slab, &job.error), 0);
    cr_assert_eq(kill(server.pid, SIGTERM), 0);
    cr_assert_eq(server_fixture_await_exit(&server), 0);
    end();
}

Test(drain, after_a_signal_it_serves_until_it_is_empty)
{
    begin();
    send_stop(SIGINT);
    cr_assert_eq(administer(WIRE_CANCEL_DRAIN), WIRE_STOPPING);
    job_check_round_trip(&job, slab, 1);
    cr_assert_eq(link_resume(job.link, LONG_TIMEOUT, &job.error), 0);
    cr_assert(link_server_usage(job.link).health != WIRE_HEALTH_UP);
    /* The server may exit before it answers. */
    link_return_slab(job.link, &slab, &job.error);
    cr_assert_eq(server_fixture_await_exit(&server), 0);
    cr_assert_eq(server_fixture_lent(&server), 0);
    end();
}

static void assert_exits_holding_a_slab(const char *reason)
{
    cr_assert_eq(server_fixture_await_exit(&server), 0);
    server_fixture_await_log(&server, reason);
    server_fixture_await_log(&server, "loses the 4 MiB");
    end();
}

Test(drain, a_second_signal_ends_it)
{
    begin();
    send_stop(SIGTERM);
    send_stop(SIGTERM);
    assert_exits_holding_a_slab("on a second signal, with 4 MiB still lent");
}

Test(drain, the_timeout_ends_it)
{
    setenv("FARPAGE_MEMSERVER_DRAIN_TIMEOUT", "200ms", 1);
    begin();
    send_stop(SIGTERM);
    assert_exits_holding_a_slab("after --drain-timeout, with 4 MiB still lent");
}
