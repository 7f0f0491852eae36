#include "raw_client.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <unistd.h>

int raw_dial(const struct server_fixture *server, const void *message, size_t bytes)
{
    union endpoint endpoints[MAX_ENDPOINTS];
    struct error error;
    cr_assert_gt(endpoint_resolve(&server->address, endpoints, &error), 0);
    int socket = socket_connect(&endpoints[0], NULL);
    cr_assert_geq(socket, 0);
    cr_assert_eq(socket_send(socket, message, bytes, NULL), 0);
    return socket;
}

int raw_greet(const struct server_fixture *server, struct wire_hello hello,
              struct wire_welcome *welcome)
{
    int socket = raw_dial(server, &hello, sizeof hello);
    if (hello.purpose == WIRE_CONTROL) {
        struct wire_introduction introduction = {"raw"};
        cr_assert_eq(socket_send(socket, &introduction, sizeof introduction, NULL), 0);
    }
    cr_assert_eq(socket_receive(socket, welcome, sizeof *welcome, NULL), 0);
    return socket;
}

struct wire_hello raw_hello(uint32_t purpose, struct raw_session session)
{
    static uint64_t serial;
    struct wire_hello hello = {wire_own_preamble(), purpose, session.number, ++serial, {0}};
    proof_sign(&hello, &session.secret);
    return hello;
}

int raw_connect(const struct server_fixture *server, enum wire_purpose purpose,
                struct raw_session session)
{
    struct wire_welcome welcome;
    int socket = raw_greet(server, raw_hello(purpose, session), &welcome);
    cr_assert_eq(welcome.status, WIRE_OK);
    return socket;
}

struct wire_answer raw_call(int socket, enum wire_operation operation, uint32_t argument)
{
    struct wire_call call = {operation, argument};
    struct wire_answer answer;
    cr_assert_eq(socket_send(socket, &call, sizeof call, NULL), 0);
    cr_assert_eq(socket_receive(socket, &answer, sizeof answer, NULL), 0);
    return answer;
}

int raw_begin_session(const struct server_fixture *server, struct raw_session *session)
{
    struct wire_welcome welcome;
    int control = raw_greet(server, raw_hello(WIRE_CONTROL, NO_SESSION), &welcome);
    *session = (struct raw_session){welcome.session, welcome.token};
    struct wire_answer answer = raw_call(control, WIRE_BORROW, 0);
    cr_assert(answer.status == WIRE_OK && answer.slab == 0);
    return control;
}

struct wire_report raw_administer(const struct server_fixture *server,
                                  enum wire_operation operation, struct wire_job *first)
{
    int socket = raw_connect(server, WIRE_ADMINISTRATION, NO_SESSION);
    struct wire_call call = {.operation = operation};
    struct wire_report report;
    cr_assert_eq(socket_send(socket, &call, sizeof call, NULL), 0);
    cr_assert_eq(socket_receive(socket, &report, sizeof report, NULL), 0);
    if (first)
        cr_assert_eq(socket_receive(socket, first, sizeof *first, NULL), 0);
    close(socket);
    return report;
}

void assert_hung_up(int socket)
{
    char byte;
    cr_assert_eq(socket_receive(socket, &byte, 1, NULL), -ECONNRESET);
    close(socket);
}
