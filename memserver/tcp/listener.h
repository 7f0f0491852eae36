#pragma once

#include "net/wire/endpoint.h"
#include "session/server.h"

/* The caller names the flag and its value. */
int tcp_listener_resolve(const struct address *address, union endpoint *endpoint,
                         struct error *error);

/* Returns the listening socket, and fills in the port if it was 0. */
int tcp_listener_open(union endpoint *endpoint, struct error *error);

/* Gives one waiting connection a thread of its own. */
void tcp_listener_accept(struct server *server, int listener);
