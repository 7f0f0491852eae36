#pragma once

#include "net/wire/tunnel.h"
#include "session/server.h"

/*
 * Answers a new job's calls, of which `call` is the first. Returns when its session has ended or is
 * on another connection.
 */
void control_serve(struct server *server, struct tenant *tenant, struct wire_call call,
                   struct tunnel *tunnel);

/* The same for a job that asks, with `call`, to have its session on this connection. */
void control_resume(struct server *server, const struct wire_hello *hello, struct wire_call call,
                    struct tunnel *tunnel);
