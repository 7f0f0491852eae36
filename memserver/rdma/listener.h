#pragma once

#include "session/server.h"

/* Call when the descriptor of the server's `rdma_events` is readable. */
void rdma_listener_handle_event(struct server *server);
