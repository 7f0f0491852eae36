#pragma once

/*
 * Bounds the server's TCP connections. Each is a stranger until it is admitted. Strangers have
 * places of their own, where the newest displaces the oldest, so they can keep no job out.
 */

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct pass {
    int socket;
    bool is_admitted;
    uint64_t entered_at;
    TAILQ_ENTRY(pass) link;
};

struct gate {
    uint32_t most_admitted;
    uint32_t most_strangers;
    pthread_mutex_t lock;
    pthread_cond_t stranger_left;
    uint32_t admitted;
    uint32_t stranger_count;
    TAILQ_HEAD(, pass) strangers;
};

enum precedence {
    PRECEDENCE_NEW_JOB,     /* Leaves an eighth of the places to the next kind. */
    PRECEDENCE_ESTABLISHED, /* A running job's connection, or an administrator's. */
    PRECEDENCE_REPLACEMENT, /* Another is closing for it, so it needs no place. */
};

/* Lowers both limits to fit the limit on open files. 0 asks for the default. */
void gate_init(struct gate *gate, uint32_t most_admitted);

/* For the thread that accepts. Each may wait briefly. The second is false with no stranger. */
void gate_enter(struct gate *gate, struct pass *pass, int socket);
bool gate_shed_stranger(struct gate *gate);

/* False: there is no place, and it stays a stranger. */
bool gate_admit(struct gate *gate, struct pass *pass, enum precedence precedence);

/* Call before the socket is closed. */
void gate_leave(struct gate *gate, struct pass *pass);
