#pragma once

/*
 * A memory server on each node, each in a step of its own, so that Slurm does not end the others
 * when one fails. A server lives as long as its stdin, a pipe that only this process can write to.
 */

#include "allocation.h"
#include "net/wire/pool_key.h"

#include <limits.h>

struct lending_plan {
    char program[PATH_MAX];
    struct pool_key key;
    uint64_t capacity;       /* 0: a share of what the job has on the node. */
    const char *node_suffix; /* NULL: use Slurm's addresses. */
    uint64_t start_timeout;
};

struct lender {
    char listen[ADDRESS_TEXT_BYTES];
    uint64_t capacity; /* 0: the server's default. */
    int srun;          /* A pidfd. */
    int lifeline;      /* The server's stdin. */
    int output;
    struct address address;
};

struct lenders {
    struct lender items[MAX_SERVERS]; /* In the order of the allocation's nodes. */
    size_t count;
};

/* Returns when all of them listen. Call lenders_stop() after a failure too. */
int lenders_start(struct lenders *lenders, const struct allocation *allocation,
                  const struct lending_plan *plan, struct error *error);

/* Returns when their steps have ended, or have been told to by force. */
void lenders_stop(struct lenders *lenders);
