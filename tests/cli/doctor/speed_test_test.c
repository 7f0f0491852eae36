#include "speed_test.h"

#include "base/units.h"
#include "net/session/link.h"
#include "server_fixture.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <sched.h>

static struct server_fixture server;
static struct settings settings = {.connect_timeout = 30 * SECOND};
static struct speed_test_result reading;
static struct error error;

static struct link *open_link(void)
{
    struct link *link;
    cr_assert_eq(link_open(&server.address, NULL, settings.connect_timeout, &link, &error), 0, "%s",
                 error.text);
    return link;
}

Test(speed_test, needs_one_slab_and_gives_it_back)
{
    cpu_set_t before;
    cpu_set_t after;
    server_fixture_start(&server, "4M");
    sched_getaffinity(0, sizeof before, &before);
    for (int round = 0; round < 2; round++) {
        settings.encrypt = round == 1;
        cr_assert_eq(speed_test_server(&settings, &server.address, &reading, &error), 0, "%s",
                     error.text);
        cr_assert_eq(reading.transport, TRANSPORT_TCP);
        cr_assert_eq(reading.free_bytes, 4 * MIB);
        cr_assert(reading.latency > 0 && reading.read_rate > 0 && reading.write_rate > 0);
        server_fixture_await_lent(&server, 0);
    }
    sched_getaffinity(0, sizeof after, &after);
    cr_assert(CPU_EQUAL(&before, &after));
    server_fixture_stop(&server);
}

Test(speed_test, says_that_a_server_is_full)
{
    struct slab slab;
    server_fixture_start(&server, "4M");
    struct link *holder = open_link();
    cr_assert_eq(link_borrow_slab(holder, &slab, &error), 0);
    cr_assert_eq(speed_test_server(&settings, &server.address, &reading, &error), -ENOSPC);
    cr_assert(strstr(error.text, "is full"), "%s", error.text);
    link_close(holder);
    server_fixture_stop(&server);
}

Test(speed_test, gives_up_on_a_server_that_freezes_after_the_handshake)
{
    server_fixture_start(&server, "4M");
    struct link *link = open_link();
    server_fixture_freeze(&server);
    settings.connect_timeout = 100 * MILLISECOND;
    cr_assert_eq(speed_test_link(&settings, link, &reading, &error), -ETIMEDOUT);
    cr_assert(strstr(error.text, "has not answered"), "%s", error.text);
    server_fixture_thaw(&server);
    link_close(link);
    server_fixture_stop(&server);
}
