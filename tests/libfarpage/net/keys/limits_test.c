#include "keyed.h"

#include "base/clock.h"
#include "scratch.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MEMBERS_IN_SESSION = 256
};

TestSuite(limits, .init = scratch_enter, .fini = scratch_leave);

static enum wire_status try_connecting(enum wire_purpose purpose, struct raw_session session)
{
    struct wire_welcome welcome;
    close(raw_greet(&server, raw_hello(purpose, session), &welcome));
    return welcome.status;
}

static void await_place(enum wire_purpose purpose, struct raw_session session)
{
    for (uint64_t start = clock_now(); try_connecting(purpose, session) != WIRE_OK;)
        cr_assert_lt(clock_now() - start, LONG_TIMEOUT);
}

Test(limits, new_jobs_leave_the_last_connections_to_running_ones)
{
    setenv("FARPAGE_MEMSERVER_MAX_CONNECTIONS", "8", 1);
    server_fixture_start(&server, "64M");
    struct raw_session session;
    for (int i = 0; i < 7; i++)
        raw_begin_session(&server, &session);
    cr_assert_eq(link_open(&server.address, NULL, LONG_TIMEOUT, &job.link, &job.error),
                 -ECONNABORTED);
    assert_contains(job.error.text, "--max-connections");

    int data = raw_connect(&server, WIRE_DATA, session);
    cr_assert_eq(try_connecting(WIRE_DATA, session), WIRE_CROWDED);
    cr_assert_eq(try_connecting(WIRE_ADMINISTRATION, NO_SESSION), WIRE_CROWDED);
    int resumed = raw_connect(&server, WIRE_RESUMPTION, session);
    cr_assert_eq(raw_call(resumed, WIRE_RESUME, 1).status, WIRE_OK);
    assert_hung_up(data);
    await_place(WIRE_ADMINISTRATION, NO_SESSION);
    server_fixture_stop(&server);
}

Test(limits, jobs_that_hung_up_yield_their_connections_those_without_slabs_first)
{
    setenv("FARPAGE_MEMSERVER_MAX_CONNECTIONS", "8", 1);
    server_fixture_start(&server, "64M");
    struct raw_session holder;
    struct raw_session session;
    close(raw_begin_session(&server, &holder));
    for (uint32_t lost = 1; lost < 20; lost++) {
        int control = raw_begin_session(&server, &session);
        cr_assert_eq(raw_call(control, WIRE_RETURN, 0).status, WIRE_OK);
        char line[64];
        union endpoint own;
        getsockname(control, &own.any, &(socklen_t){sizeof own});
        snprintf(line, sizeof line, ":%u has hung up", endpoint_port(&own));
        close(control);
        server_fixture_await_log(&server, line);
    }
    server_fixture_await_log(&server, "another job needs the room");
    int resumed = raw_connect(&server, WIRE_RESUMPTION, holder);
    cr_assert_eq(raw_call(resumed, WIRE_RESUME, 1).status, WIRE_OK);
    server_fixture_stop(&server);
}

Test(limits, one_session_has_only_so_many_connections)
{
    server_fixture_start(&server, "16M");
    struct raw_session greedy;
    struct raw_session other;
    raw_begin_session(&server, &greedy);
    raw_begin_session(&server, &other);
    int last = -1;
    for (int i = 0; i < MEMBERS_IN_SESSION; i++)
        last = raw_connect(&server, WIRE_DATA, greedy);
    cr_assert_eq(try_connecting(WIRE_CALLS, greedy), WIRE_SESSION_CROWDED);
    cr_assert_eq(try_connecting(WIRE_DATA, other), WIRE_OK);
    close(last);
    await_place(WIRE_DATA, greedy);
    server_fixture_stop(&server);
}

Test(limits, strangers_beyond_the_servers_descriptors_keep_no_job_out)
{
    setenv("FARPAGE_MEMSERVER_HANDSHAKE_TIMEOUT", "1h", 1);
    keyed_start_server();
    /* Each stranger is stuck in the middle of its handshake. */
    const struct wire_hello hello = {.preamble = wire_own_preamble(), .purpose = WIRE_TLS};
    cr_assert_eq(prlimit(server.pid, RLIMIT_NOFILE, &(struct rlimit){64, 64}, NULL), 0);
    for (int i = 0; i < 200; i++)
        raw_dial(&server, &hello, sizeof hello);
    server.address.transport = TRANSPORT_TCP;
    keyed_open_job(&server.address);
    keyed_end();
}

Test(limits, of_too_many_strangers_the_oldest_go_and_jobs_stay)
{
    setenv("FARPAGE_MEMSERVER_HANDSHAKE_TIMEOUT", "1h", 1);
    setenv("FARPAGE_MEMSERVER_MAX_CONNECTIONS", "8", 1);
    /* The server inherits it, and gives a quarter to strangers. */
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256}), 0);
    keyed_start_server();
    struct slab slab = keyed_open_job(&server.address);
    int oldest = raw_dial(&server, "", 0);
    int newest = -1;
    for (int i = 0; i < 64; i++)
        newest = raw_dial(&server, "", 0);
    assert_hung_up(oldest);
    keyed_expect_page(slab);
    cr_assert_eq(link_poll(job.link, WIRE_CAN_LEAVE, &job.error), 0);
    cr_assert_eq(poll(&(struct pollfd){.fd = newest, .events = POLLIN}, 1, 0), 0);
    keyed_end();
}

Test(limits, a_handshake_that_drips_is_cut_off)
{
    setenv("FARPAGE_MEMSERVER_HANDSHAKE_TIMEOUT", "300ms", 1);
    keyed_start_server();
    const struct wire_hello hello = {.preamble = wire_own_preamble(), .purpose = WIRE_TLS};
    struct wire_welcome welcome;
    int socket = raw_greet(&server, hello, &welcome);
    /* The head of a TLS record of 1024 bytes, which would take most of a minute to arrive. */
    const uint8_t head[] = {22, 3, 1, 4, 0};
    socket_send(socket, head, sizeof head, NULL);
    for (int sent = 0; poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, 50) == 0; sent++) {
        cr_assert_lt(sent, 1000);
        socket_send(socket, "", 1, NULL);
    }
    assert_hung_up(socket);
    server_fixture_stop(&server);
}

/* Sends `message` again and again without reading, until the server no longer takes any. */
static void fill_up(int socket, const void *message, size_t bytes)
{
    char batch[PAGE_BYTES];
    for (size_t at = 0; at < sizeof batch; at += bytes)
        memcpy(batch + at, message, bytes);
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){PAGE_BYTES}, sizeof(int));
    int status = 0;
    while (status == 0) {
        struct deadline deadline = deadline_after(200 * MILLISECOND);
        status = socket_send(socket, batch, sizeof batch, &deadline);
    }
    cr_assert_eq(status, -ETIMEDOUT);
}

Test(limits, stalled_clients_hold_up_no_job_and_no_search_for_room)
{
    setenv("FARPAGE_MEMSERVER_WORKERS", "1", 1);
    server_fixture_start(&server, "8M");
    struct raw_session deaf;
    const struct wire_call poll_call = {WIRE_POLL, WIRE_CAN_LEAVE};
    fill_up(raw_begin_session(&server, &deaf), &poll_call, sizeof poll_call);

    struct raw_session stalled;
    int control = raw_begin_session(&server, &stalled);
    const struct wire_request read = {WIRE_READ, 0, 0, WIRE_MAX_TRANSFER_BYTES};
    fill_up(raw_connect(&server, WIRE_DATA, stalled), &read, sizeof read);
    const struct wire_request half_sent = {WIRE_WRITE, 0, 0, PAGE_BYTES};
    socket_send(raw_connect(&server, WIRE_DATA, stalled), &half_sent, sizeof half_sent, NULL);
    close(control);
    server_fixture_await_log(&server, "hung up");

    /* The only slab to be had is the one that those two transfers are stuck in. */
    job_open(&job, &server.address, 1, LONG_TIMEOUT);
    job_check_round_trip(&job, job_borrow(&job), 1);
    job_close(&job);
    server_fixture_stop(&server);
}

Test(limits, a_quota_counts_what_one_job_holds_now)
{
    setenv("FARPAGE_MEMSERVER_QUOTA", "9M", 1);
    keyed_start_server();
    struct slab first = keyed_open_job(&server.address);
    struct slab more = job_borrow(&job);
    cr_assert_eq(link_borrow_slab(job.link, &(struct slab){0}, &job.error), -ENOSPC);
    assert_contains(job.error.text, "--quota");
    cr_assert_eq(link_return_slab(job.link, &more, &job.error), 0);
    job_borrow(&job);
    keyed_expect_page(first);
    keyed_end();
}
