#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* What malloc and the store keep for each block and each slot. */
enum {
    BLOCK_OVERHEAD = 16,
    SLOT_OVERHEAD = 48
};

/* A heap's budget of local memory. Takers wait for the evacuator, and it never waits for them. */
struct allowance {
    uint64_t limit;
    _Atomic int64_t used;
    _Atomic int64_t arriving; /* The part of it that is for fetches under way. */
    int bell;                 /* An eventfd that wakes the evacuator. */
    atomic_bool has_rung;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic uint64_t awaited_bytes; /* Each waiter counts for one at least. */
    uint64_t refusals;
    int64_t immovable; /* What could not leave, as of the last refusal. */
    int refusal;
    struct error reason;
};

int allowance_init(struct allowance *allowance, uint64_t limit);
void allowance_destroy(struct allowance *allowance);

/* New data stops short of the limit, so that what is far can be read when nothing more can leave.
 */
enum use {
    USE_NEW_DATA,
    USE_COPY,
};

int allowance_take(struct allowance *allowance, uint64_t bytes, enum use use, struct error *error);
bool allowance_try_take(struct allowance *allowance, uint64_t bytes, enum use use);

/* For a fetch. Until it has arrived, others wait for this room instead of being refused. */
int allowance_reserve(struct allowance *allowance, uint64_t bytes, enum use use,
                      struct error *error);
void allowance_note_arrival(struct allowance *allowance, uint64_t bytes);

/* Neither waits. */
void allowance_force(struct allowance *allowance, uint64_t bytes);
void allowance_give(struct allowance *allowance, uint64_t bytes);

/* For the evacuator: how much should leave now, and the end of waits that cannot succeed. */
int64_t allowance_excess(const struct allowance *allowance);
int64_t allowance_settled(const struct allowance *allowance);
void allowance_announce(struct allowance *allowance);
void allowance_refuse(struct allowance *allowance, int64_t immovable, int code,
                      const struct error *reason);
