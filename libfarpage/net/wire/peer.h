#pragma once

#include "base/error.h"
#include "net/wire/credentials.h"
#include "net/wire/deadline.h"
#include "net/wire/endpoint.h"
#include "net/wire/tunnel.h"
#include "net/wire/wire.h"

/* What a job knows of one server. It does not change once its session has begun. */
struct peer {
    char name[ADDRESS_TEXT_BYTES];
    union endpoint endpoint;
    uint64_t timeout;
    bool has_key;
    struct pool_key key;
    struct wire_introduction introduction;
    struct wire_welcome welcome;
    struct {
        union endpoint endpoint;
        int traffic_class; /* Negative: the system's. */
        bool is_on_demand; /* The server registers only some slabs at a time. */
    } rdma;
};

/*
 * Each opens a tunnel on which the handshake is done, and leaves it closed after a failure. The
 * first two fill in `peer`. -EKEYREJECTED: the two sides' keys differ, or only one side has one.
 */
int peer_meet(struct peer *peer, const struct address *address,
              const struct credentials *credentials, enum wire_purpose purpose,
              struct tunnel *tunnel, struct deadline *deadline, struct error *error);
int peer_meet_again(struct peer *peer, const struct peer *earlier, struct tunnel *tunnel,
                    struct deadline *deadline, struct error *error);
int peer_offer_resumption(const struct peer *peer, struct tunnel *tunnel, struct deadline *deadline,
                          struct error *error);

/* For any thread. Each hello opens one connection: for data, for calls or as a probe. */
struct wire_hello peer_member_hello(const struct peer *peer, enum wire_purpose purpose);

/* Sends such a hello over TCP, and returns the socket. */
int peer_join_session(const struct peer *peer, enum wire_purpose purpose, struct error *error);

/* Reads the stdout of a server that is starting, up to the address that it prints. */
int peer_await_listening(int output, struct deadline *deadline, struct address *address,
                         struct error *error);

/* Describe a connection that broke with `code`, and one that fell silent. */
int peer_lost(const struct peer *peer, int code, struct error *error);
int peer_silent(const struct peer *peer, struct error *error);
int peer_silent_for(const struct peer *peer, uint64_t time, struct error *error);

/* Describes a send or a receive that failed with `code` under `deadline`. */
int peer_failed(const struct peer *peer, int code, const struct deadline *deadline,
                struct error *error);
