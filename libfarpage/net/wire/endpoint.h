#pragma once

#include "net/wire/wire.h"
#include "settings/address.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>

enum {
    MAX_ENDPOINTS = 8
};

/* A resolved address. */
union endpoint {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

/* Returns how many were found, at least one. On failure the message is the resolver's reason. */
int endpoint_resolve(const struct address *address, union endpoint found[MAX_ENDPOINTS],
                     struct error *error);

socklen_t endpoint_bytes(const union endpoint *endpoint);
uint16_t endpoint_port(const union endpoint *endpoint);
union endpoint endpoint_with_port(const union endpoint *endpoint, uint16_t port);
bool endpoint_same_host(const union endpoint *a, const union endpoint *b);
bool endpoint_is_loopback(const union endpoint *endpoint);
bool endpoint_is_wildcard(const union endpoint *endpoint);

/* The wire's form has no port. */
struct wire_address endpoint_to_wire(const union endpoint *endpoint);
union endpoint endpoint_from_wire(const struct wire_address *address);

/* Writes the numeric `HOST:PORT` and returns `text`. */
const char *endpoint_format(const union endpoint *endpoint, char text[ADDRESS_TEXT_BYTES]);
