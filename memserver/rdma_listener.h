#pragma once

#include "net/endpoint.h"
#include "server.h"

#include <rdma/rdma_cma.h>

/*
 * Listens on the address of `endpoint`, at a port of its own, because iWARP takes a real TCP port.
 * It fills in the RDMA part of the server's welcome. NULL: the server offers only TCP.
 */
struct rdma_cm_id *rdma_listener_open(struct server *server, const union endpoint *endpoint);

/* Call when the descriptor of the listener's channel is readable. */
void rdma_listener_handle_event(struct server *server, struct rdma_cm_id *listener);
