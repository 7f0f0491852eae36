#pragma once

/*
 * Whole messages over a TCP socket, in the clear or, once it is secured, in TLS 1.3. One thread at
 * a time may use it. Deadlines and failures are as in stream.h, and -EBADMSG is a forged record.
 */

#include "net/wire/deadline.h"
#include "net/wire/pool_key.h"

struct tunnel {
    int socket;         /* -1 once closed. */
    struct ssl_st *tls; /* NULL: in the clear. */
};

enum tunnel_end {
    TUNNEL_CLIENT,
    TUNNEL_SERVER,
};

/* -EKEYREJECTED: the other end did not prove that it has the key. */
int tunnel_secure(struct tunnel *tunnel, enum tunnel_end end, const struct pool_key *key,
                  struct deadline *deadline);

int tunnel_send(struct tunnel *tunnel, const void *message, size_t bytes,
                struct deadline *deadline);
int tunnel_receive(struct tunnel *tunnel, void *message, size_t bytes, struct deadline *deadline);

/* Sends no close_notify: messages have fixed sizes, and only a goodbye ends a session. */
void tunnel_close(struct tunnel *tunnel);
