#pragma once

#include "net/wire/endpoint.h"
#include "session/server.h"

/* Returns the listening socket, and fills in the port if it was 0. */
int tcp_listener_open(union endpoint *endpoint, struct error *error);

/* Gives one waiting connection a thread of its own. */
void tcp_listener_accept(struct server *server, int listener);
