#pragma once

/*
 * Bounds the server's TCP connections. Each is pending until it is admitted. Pending ones have
 * places of their own, where the newest displaces the oldest, so they can keep no job out.
 */

#include "base/mutex.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct connection_slot {
    int socket;
    bool is_admitted;
    uint64_t entered_at;
    TAILQ_ENTRY(connection_slot) link;
};

struct connection_limit {
    uint32_t most_admitted;
    uint32_t most_pending;
    struct mutex lock;
    pthread_cond_t pending_left;
    uint32_t admitted;
    uint32_t pending_count;
    TAILQ_HEAD(, connection_slot) pending;
};

enum precedence {
    PRECEDENCE_NEW_JOB,     /* Leaves an eighth of the places to the next kind. */
    PRECEDENCE_ESTABLISHED, /* A running job's connection, or an administrator's. */
    PRECEDENCE_REPLACEMENT, /* Another is closing for it, so it needs no place. */
};

/* Lowers both limits to fit the limit on open files. 0 asks for the default. */
void connection_limit_init(struct connection_limit *limit, uint32_t most_admitted);

/* For the thread that accepts. Each may wait briefly. The second is false if none is pending. */
void connection_limit_enter(struct connection_limit *limit, struct connection_slot *slot,
                            int socket);
bool connection_limit_shed_pending_connection(struct connection_limit *limit);

/* False: there is no place, and it stays pending. */
bool connection_limit_admit(struct connection_limit *limit, struct connection_slot *slot,
                            enum precedence precedence);

/* Call before the socket is closed. */
void connection_limit_leave(struct connection_limit *limit, struct connection_slot *slot);
