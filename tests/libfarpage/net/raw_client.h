#pragma once

/* Speaks the protocol by hand, to send what a link never would, or in an order of its choosing. */

#include "net/wire/proof.h"
#include "net/wire/socket_io.h"
#include "net/wire/wire.h"
#include "server_fixture.h"

/* What a session's first welcome tells. NO_SESSION is for a purpose that needs none. */
struct raw_session {
    uint64_t number;
    struct wire_token secret;
};

#define NO_SESSION ((struct raw_session){0})

/* These return a socket. */
int raw_dial(const struct server_fixture *server, const void *message, size_t bytes);
int raw_greet(const struct server_fixture *server, struct wire_hello hello,
              struct wire_welcome *welcome);
int raw_connect(const struct server_fixture *server, enum wire_purpose purpose,
                struct raw_session session);

/* The same, for a new session that holds slab 0. */
int raw_begin_session(const struct server_fixture *server, struct raw_session *session);

/* Each has a new serial number. */
struct wire_hello raw_hello(uint32_t purpose, struct raw_session session);
struct wire_answer raw_call(int socket, enum wire_operation operation, uint32_t argument);

/* One call on an administrator's connection. `first`, unless NULL, gets the oldest job. */
struct wire_report raw_administer(const struct server_fixture *server,
                                  enum wire_operation operation, struct wire_job *first);

/* Also closes the socket. */
void assert_hung_up(int socket);
