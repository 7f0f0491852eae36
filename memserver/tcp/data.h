#pragma once

#include "session/session.h"

/* Serves reads and writes on a blocking socket until it closes, or a request is refused. */
void tcp_data_serve(struct session *session, int socket);
