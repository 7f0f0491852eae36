#pragma once

#include "net/wire/endpoint.h"
#include "session/server.h"

/* Gives a new TCP connection a thread, which takes over the socket. After a failure nothing has. */
int tcp_connection_start(struct server *server, int socket, const union endpoint *origin);
