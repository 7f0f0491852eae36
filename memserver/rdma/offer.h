#pragma once

/* What the server tells jobs about its RDMA devices, and the listeners behind that. */

#include "net/wire/endpoint.h"
#include "session/server.h"

/*
 * Listens on every RDMA device, unless `endpoint` is loopback, at ports of its own, because iWARP
 * takes real TCP ports. It fills in `rdma_events` and the lasting RDMA part of the welcome.
 */
void rdma_offer_open(struct server *server, const union endpoint *endpoint, int traffic_class);

/* Adds what may have changed since: which devices are there, and their addresses. */
void rdma_offer_describe(const struct server *server, struct wire_welcome *welcome);
