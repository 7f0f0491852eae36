#pragma once

#include "net/wire/tunnel.h"
#include "session/server.h"

/* Answers the calls of a `farpage pool` command until it hangs up. */
void administration_serve(struct server *server, struct tunnel *tunnel);
