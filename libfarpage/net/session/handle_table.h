#pragma once

#include "net/transfer/handle.h"
#include "net/wire/peer.h"

/* A session's handles, and its calls about them. For the thread that makes the calls. */
struct handles;

struct handles *handles_create(const struct peer *peer);

/* Until then, every handle stays where it is. It accepts NULL. */
void handles_destroy(struct handles *handles);

/* For a slab that was just borrowed. NULL: out of memory, or not an id that a server would give. */
struct handle *handles_add(struct handles *handles, uint32_t slab);

/* Reports hits, takes and answers recalls, and renews the lease. */
int handles_settle(struct handles *handles, struct deadline *deadline, struct error *error);

/* Replaces the connection for that, which a resumption cuts. Call it before the first time too. */
int handles_connect(struct handles *handles, struct error *error);
void handles_disconnect(struct handles *handles);
