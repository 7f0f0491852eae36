#pragma once

#include "session.h"

/* Answers a job's calls until it leaves, then ends its session. */
void control_serve(struct server *server, struct session *session, int socket);
