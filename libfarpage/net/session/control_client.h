#pragma once

#include "net/wire/peer.h"

/* A job's end of a session's control connection, and what it takes to carry on over a new one. */
struct control_client {
    const struct peer *peer;
    struct tunnel tunnel;
    struct tunnel former; /* Open until a resumption is confirmed. */
    int failure;          /* Of the connection. Every call gives it until a resumption. */
    bool has_warned_of_key;
    uint32_t attempts;
    uint32_t loans; /* The borrows that are known to have succeeded. */
    uint32_t *owed; /* Slabs that the server may still hold for nobody. */
    size_t owed_count;
    struct wire_server_usage server_usage;
};

/* Takes over `tunnel`. */
struct control_client control_client_on(const struct peer *peer, struct tunnel tunnel);

/* Says goodbye, waits at most `timeout` for the answer, and frees everything. */
void control_client_leave(struct control_client *client, uint64_t timeout);

/* Fails only if there is no answer. A return that fails is completed by the next resumption. */
int control_client_call(struct control_client *client, struct wire_call request,
                        struct wire_answer *answer, struct deadline *deadline, struct error *error);

/* As if the connection had failed with `code`. */
void control_client_break(struct control_client *client, int code);

int control_client_resume(struct control_client *client, struct deadline *deadline,
                          struct error *error);
