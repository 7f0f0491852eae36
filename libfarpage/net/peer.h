#pragma once

#include "base/error.h"
#include "net/deadline.h"
#include "net/endpoint.h"
#include "net/wire.h"

/* What a job knows of one server. It does not change once the link is open. */
struct peer {
    char name[ADDRESS_TEXT_BYTES];
    union endpoint endpoint;
    uint64_t timeout;
    struct wire_welcome welcome;
};

/* Each returns a socket on which the handshake is done. The first fills in `peer`. */
int peer_begin_session(struct peer *peer, const struct address *address, struct deadline *deadline,
                       struct error *error);
int peer_join_session(const struct peer *peer, struct error *error);

struct wire_hello peer_data_hello(const struct peer *peer);

/* Describe a connection that broke with `code`, and one that fell silent. */
int peer_lost(const struct peer *peer, int code, struct error *error);
int peer_silent(const struct peer *peer, struct error *error);
