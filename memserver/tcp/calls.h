#pragma once

#include "session/server.h"

/* Hands a connection's calls to the workers. Returns when it has closed and none is running. */
void tcp_calls_serve(struct server *server, struct session *session, int socket);
