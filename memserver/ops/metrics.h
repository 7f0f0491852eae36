#pragma once

#include "session/server.h"
#include "settings/address.h"

/* Serves Prometheus metrics from a thread of its own, and prints where on stdout. */
int metrics_start(struct server *server, const struct address *address, struct error *error);
