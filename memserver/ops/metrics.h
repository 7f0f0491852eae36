#pragma once

#include "session/server.h"
#include "settings/address.h"

int metrics_parse_address(const char *text, struct address *address, struct error *error);

/* Serves Prometheus metrics from a thread of its own, and prints where on stdout. */
int metrics_start(struct server *server, const struct address *address, struct error *error);
