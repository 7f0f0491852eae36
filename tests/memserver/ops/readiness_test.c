#include "server_fixture.h"

#include "base/units.h"
#include "net/wire/socket_io.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

static int manager;

/* An address of the family alone makes the kernel pick an abstract name. */
static void play_systemd(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    cr_assert_eq(bind(manager, (struct sockaddr *)&address, sizeof address.sun_family), 0);
    cr_assert_eq(getsockname(manager, (struct sockaddr *)&address, &(socklen_t){sizeof address}),
                 0);
    struct timeval patience = {.tv_sec = 60};
    cr_assert_eq(setsockopt(manager, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);
    address.sun_path[0] = '@';
    setenv("NOTIFY_SOCKET", address.sun_path, 1);
}

TestSuite(readiness, .init = play_systemd);

static void expect_notice(const char *expected)
{
    char notice[64] = "";
    cr_assert_gt(TEMP_FAILURE_RETRY(recv(manager, notice, sizeof notice - 1, 0)), 0);
    cr_assert_str_eq(notice, expected);
}

static void expect_no_notice(void)
{
    char notice[64];
    cr_assert(recv(manager, notice, sizeof notice, MSG_DONTWAIT) < 0 && errno == EAGAIN);
}

Test(readiness, is_ready_once_it_listens_and_stopping_after_a_signal)
{
    struct server_fixture server;
    server_fixture_start(&server, "8M");
    expect_notice("READY=1");

    union endpoint endpoints[MAX_ENDPOINTS];
    struct error error;
    struct deadline deadline = deadline_after(60 * SECOND);
    cr_assert_gt(endpoint_resolve(&server.address, endpoints, &error), 0);
    cr_assert_eq(close(socket_connect(&endpoints[0], &deadline)), 0);
    expect_no_notice();

    kill(server.pid, SIGTERM);
    expect_notice("STOPPING=1");
    cr_assert_eq(server_fixture_await_exit(&server), 0);
    server_fixture_stop(&server);
}

Test(readiness, a_server_whose_last_step_fails_is_never_ready)
{
    struct server_fixture first;
    struct server_fixture second;
    char taken[ADDRESS_TEXT_BYTES];
    server_fixture_start(&first, "8M");
    expect_notice("READY=1");
    const char *const arguments[] = {"--listen=127.0.0.1:0", "--metrics-listen",
                                     address_format(&first.address, taken), NULL};
    cr_assert_not(server_fixture_launch(&second, arguments));
    cr_assert_eq(server_fixture_await_exit(&second), EXIT_FARPAGE);
    expect_no_notice();
    server_fixture_stop(&second);
    server_fixture_stop(&first);
}

Test(readiness, a_manager_that_is_deaf_costs_a_warning)
{
    struct server_fixture server;
    shutdown(manager, SHUT_RD);
    server_fixture_start(&server, "8M");
    server_fixture_await_log(&server, "cannot send READY=1 to systemd");
    server_fixture_stop(&server);
}
