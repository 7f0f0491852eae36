#pragma once

#include "base/mutex.h"
#include "net/transfer/transfer.h"
#include "net/wire/procedure.h"

#include <stdatomic.h>

/*
 * A job's leave to reach one slab one-sidedly, on a server that registers slabs on demand. Grants
 * and recalls come over different connections, so either may overtake the other: serials decide.
 */
struct handle {
    const _Atomic uint64_t *lease_end; /* The session's. */
    struct mutex lock;
    struct grant grant;
    uint64_t recalled; /* No grant up to this serial is used. */
    bool owes_answer;
    uint32_t users;
    uint32_t reads;
    uint32_t writes;
};

void handle_init(struct handle *handle, const _Atomic uint64_t *lease_end);

/* If true, it has filled in the slab's key and address, which hold until handle_release(). */
bool handle_acquire(struct handle *handle, bool to_write, struct slab *slab);
void handle_release(struct handle *handle);

void handle_grant(struct handle *handle, const struct grant *grant);
void handle_recall(struct handle *handle, uint64_t serial);

/* For a newly borrowed slab that has the id of an earlier one. */
void handle_reset(struct handle *handle);

/* Fills in all but the slab's id, and starts afresh. False: there is nothing to tell. */
bool handle_take_report(struct handle *handle, struct handle_report *report);
