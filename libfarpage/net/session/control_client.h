#pragma once

#include "net/wire/peer.h"

/* A job's end of a session's control connection, and what it takes to carry on over a new one. */
struct caller {
    const struct peer *peer;
    struct tunnel tunnel;
    struct tunnel former; /* Open until a resumption is confirmed. */
    int failure;          /* Of the connection. Every call gives it until a resumption. */
    bool has_warned_of_key;
    uint32_t attempts;
    uint32_t loans; /* The borrows that are known to have succeeded. */
    uint32_t *owed; /* Slabs that the server may still hold for nobody. */
    size_t owed_count;
    struct wire_news news;
};

/* Takes over `tunnel`. */
struct caller caller_on(const struct peer *peer, struct tunnel tunnel);

/* Says goodbye, waits at most `timeout` for the answer, and frees everything. */
void caller_leave(struct caller *caller, uint64_t timeout);

/* Fails only if there is no answer. A return that fails is completed by the next resumption. */
int caller_call(struct caller *caller, struct wire_call request, struct wire_answer *answer,
                struct deadline *deadline, struct error *error);

/* As if the connection had failed with `code`. */
void caller_break(struct caller *caller, int code);

int caller_resume(struct caller *caller, struct deadline *deadline, struct error *error);
