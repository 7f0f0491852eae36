#pragma once

#include "base/error.h"
#include "base/mutex.h"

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
struct heap_budget {
    uint64_t limit;
    _Atomic int64_t used;
    _Atomic int64_t arriving; /* The part of it that is for fetches under way. */
    int wakeup;               /* An eventfd that wakes the evacuator. */
    atomic_bool was_woken;

    struct mutex lock;
    pthread_cond_t changed;
    _Atomic uint64_t awaited_bytes; /* Each waiter counts for one at least. */
    uint64_t refusals;
    int64_t immovable; /* What could not leave, as of the last refusal. */
    int refusal;
    struct error reason;
};

int heap_budget_init(struct heap_budget *budget, uint64_t limit);
void heap_budget_destroy(struct heap_budget *budget);

/* New data stops short of the limit, so that far data can be read when nothing more can leave. */
enum use {
    USE_NEW_DATA,
    USE_COPY,
};

int heap_budget_take(struct heap_budget *budget, uint64_t bytes, enum use use, struct error *error);
bool heap_budget_try_take(struct heap_budget *budget, uint64_t bytes, enum use use);

/* For a fetch. Until it has arrived, others wait for this room instead of being refused. */
int heap_budget_reserve(struct heap_budget *budget, uint64_t bytes, enum use use,
                        struct error *error);
void heap_budget_note_arrival(struct heap_budget *budget, uint64_t bytes);

/* Neither waits. */
void heap_budget_force(struct heap_budget *budget, uint64_t bytes);
void heap_budget_give(struct heap_budget *budget, uint64_t bytes);

/* For the evacuator: how much should leave now, and the end of waits that cannot succeed. */
int64_t heap_budget_excess(const struct heap_budget *budget);
int64_t heap_budget_settled(const struct heap_budget *budget);
void heap_budget_announce(struct heap_budget *budget);
void heap_budget_refuse(struct heap_budget *budget, int64_t immovable, int code,
                        const struct error *reason);
