#include "job.h"

#include "raw_client.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static struct server_fixture server;

/* Stands where a server should be, and sends `greeting` to its one visitor. */
struct impostor {
    int listener;
    struct address address;
    const void *greeting;
    size_t greeting_bytes;
};

static void impostor_bind(struct impostor *impostor)
{
    union endpoint endpoint = {
        .ipv4 = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}};
    socklen_t bytes = endpoint_bytes(&endpoint);
    impostor->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (impostor->listener < 0 || bind(impostor->listener, &endpoint.any, bytes) != 0 ||
        getsockname(impostor->listener, &endpoint.any, &bytes) != 0)
        cr_assert_fail("cannot bind: %s", strerror(errno));
    impostor->address = (struct address){.host = "127.0.0.1", .port = endpoint_port(&endpoint)};
}

static void *impostor_greet(void *argument)
{
    const struct impostor *impostor = argument;
    int visitor = accept(impostor->listener, NULL, NULL);
    socket_send(visitor, impostor->greeting, impostor->greeting_bytes, NULL);
    stream_finish(visitor);
    close(visitor);
    return NULL;
}

static void assert_link_refused(const struct address *address, uint64_t timeout, int code,
                                const char *words)
{
    struct link *link;
    struct error error;
    char name[ADDRESS_TEXT_BYTES];
    cr_assert_eq(link_open(address, NULL, timeout, &link, &error), code, "%s", error.text);
    assert_contains(error.text, words);
    assert_contains(error.text, address_format(address, name));
}

static void assert_greeting_refused(const void *greeting, size_t bytes, int code, const char *words)
{
    struct impostor impostor = {.greeting = greeting, .greeting_bytes = bytes};
    impostor_bind(&impostor);
    cr_assert_eq(listen(impostor.listener, 1), 0);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, impostor_greet, &impostor), 0);
    assert_link_refused(&impostor.address, LONG_TIMEOUT, code, words);
    pthread_join(thread, NULL);
    close(impostor.listener);
}

Test(protocol, a_job_refuses_a_server_of_another_version)
{
    struct wire_preamble preamble = wire_own_preamble();
    preamble.version = 99;
    assert_greeting_refused(&preamble, sizeof preamble, -EPROTONOSUPPORT, "protocol version 99");
}

Test(protocol, a_job_refuses_what_is_not_a_server)
{
    const char web[] = "HTTP/1.1 400 Bad Request\r\n\r\n";
    assert_greeting_refused(web, sizeof web, -EPROTO, "not a farpage memory server");
    assert_greeting_refused("", 0, -ECONNRESET, "not a farpage memory server");
    struct wire_welcome odd = {.preamble = wire_own_preamble(), .slab_bytes = 12345};
    assert_greeting_refused(&odd, sizeof odd, -EPROTO, "not a farpage memory server");
}

Test(protocol, a_closed_port_and_a_silent_one_are_named)
{
    struct impostor impostor;
    impostor_bind(&impostor);
    assert_link_refused(&impostor.address, LONG_TIMEOUT, -ECONNREFUSED, "start farpage-memserver");
    cr_assert_eq(listen(impostor.listener, 1), 0);
    assert_link_refused(&impostor.address, SHORT_TIMEOUT, -ETIMEDOUT, "has not answered");
    close(impostor.listener);
}

static void assert_hello_refused(struct wire_hello hello, enum wire_status status)
{
    struct wire_welcome welcome;
    assert_hung_up(raw_greet(&server, hello, &welcome));
    cr_assert_eq(welcome.status, status);
    cr_assert_eq(welcome.preamble.version, WIRE_VERSION);
}

static void start_without_grace(const char *capacity)
{
    setenv("FARPAGE_MEMSERVER_GRACE", "0s", 1);
    server_fixture_start(&server, capacity);
}

static void assert_healthy_and_stop(void)
{
    struct job job;
    job_open(&job, &server.address, 1, LONG_TIMEOUT);
    job_check_round_trip(&job, job_borrow(&job), 9);
    job_close(&job);
    server_fixture_await_lent(&server, 0);
    server_fixture_stop(&server);
}

Test(protocol, a_server_refuses_strangers_by_name)
{
    server_fixture_start(&server, "8M");
    struct wire_hello newer = raw_hello(WIRE_CONTROL, NO_SESSION);
    newer.preamble.version = 99;
    assert_hello_refused(newer, WIRE_WRONG_VERSION);
    server_fixture_await_log(&server, "protocol version 99");

    const char web[] = "GET / HTTP/1.1\r\n\r\n";
    assert_hung_up(raw_dial(&server, web, sizeof web));
    server_fixture_await_log(&server, "not a farpage client");

    assert_hello_refused(raw_hello(77, NO_SESSION), WIRE_BAD_REQUEST);
    int silent = raw_dial(&server, "FAR", 3);
    assert_healthy_and_stop();
    close(silent);
}

Test(protocol, data_connections_need_a_live_session)
{
    start_without_grace("8M");
    struct raw_session session;
    int control = raw_begin_session(&server, &session);
    int data = raw_connect(&server, WIRE_DATA, session);
    struct raw_session wrong = session;
    wrong.secret.bytes[WIRE_TOKEN_BYTES - 1] ^= 1;
    assert_hello_refused(raw_hello(WIRE_DATA, wrong), WIRE_NO_SESSION);

    close(control);
    assert_hung_up(data);
    assert_hello_refused(raw_hello(WIRE_DATA, session), WIRE_NO_SESSION);
    assert_healthy_and_stop();
}

Test(protocol, each_bad_request_is_refused_with_its_reason)
{
    static const struct {
        struct wire_request request;
        enum wire_status status;
    } cases[] = {
        {{WIRE_BORROW, 0, 0, 1}, WIRE_BAD_REQUEST},
        {{WIRE_READ, 0, 0, 0}, WIRE_BAD_REQUEST},
        {{WIRE_WRITE, 0, 0, WIRE_MAX_TRANSFER_BYTES + 1}, WIRE_BAD_REQUEST},
        {{WIRE_READ, 0, SLAB_BYTES, 1}, WIRE_OUT_OF_BOUNDS},
        {{WIRE_WRITE, 0, UINT32_MAX, 2}, WIRE_OUT_OF_BOUNDS},
        {{WIRE_READ, 1, 0, 1}, WIRE_NO_SLAB},
        {{WIRE_WRITE, UINT32_MAX, 0, 1}, WIRE_NO_SLAB},
    };
    start_without_grace("8M");
    struct raw_session session;
    int control = raw_begin_session(&server, &session);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int data = raw_connect(&server, WIRE_DATA, session);
        struct wire_reply reply;
        cr_assert_eq(socket_send(data, &cases[i].request, sizeof cases[i].request, NULL), 0);
        cr_assert_eq(socket_receive(data, &reply, sizeof reply, NULL), 0);
        cr_assert(reply.status == cases[i].status && reply.length == 0, "case %zu", i);
        assert_hung_up(data);
    }
    close(control);
    assert_healthy_and_stop();
}

Test(protocol, noise_after_a_handshake_harms_nobody_else)
{
    start_without_grace("64M");
    unsigned short random[3] = {4, 5, 6};
    for (int round = 0; round < 40; round++) {
        /* Mostly small numbers, or nearly all of it would stop at the first check. */
        uint32_t noise[16];
        for (size_t i = 0; i < COUNT_OF(noise); i++)
            noise[i] = (uint32_t)nrand48(random) % (nrand48(random) % 8 ? 12 : INT32_MAX);
        struct raw_session session;
        int control = raw_begin_session(&server, &session);
        int data = raw_connect(&server, WIRE_DATA, session);
        cr_assert_eq(socket_send(data, noise, (size_t)nrand48(random) % sizeof noise, NULL), 0);
        cr_assert_eq(socket_send(control, noise, sizeof noise, NULL), 0);
        stream_finish(control);
        close(control);
        close(data);
        server_fixture_await_lent(&server, 0);
    }
    assert_healthy_and_stop();
}
