#pragma once

/* What a job may ask of a server's workers, over either transport. */

#include "base/units.h"
#include "net/wire/wire.h"

enum {
    CALLS_IN_FLIGHT = 4, /* On one connection. */
    MAX_CALL_DATA_BYTES = 16 * 1024,
    MAX_CALL_BYTES = MAX_CALL_DATA_BYTES + 64, /* Of a request's body, and of a reply's. */
    MAX_PROBE_MICROSECONDS = 2000,
};

enum procedure {
    PROCEDURE_PROBE = 1,
    PROCEDURE_READ = 2,
    PROCEDURE_WRITE = 3,
    PROCEDURE_SETTLE = 4,
    PROCEDURE_LOOK_UP = 5,
};

/*
 * Keeps a worker busy for a time. Its reply holds `reply_bytes` bytes that count up from `seed`.
 * Any bytes may follow the request.
 */
struct probe_request {
    uint32_t work_microseconds;
    uint32_t reply_bytes;
    uint32_t seed;
};

/* A read or a write, or a piece of one, of a slab that the job has no handle for. */
struct relay_request {
    uint32_t slab;
    uint32_t offset;
    uint32_t length; /* A write's bytes follow. */
    uint32_t is_first_piece;
};

/* The reply to either, followed by a read's bytes. */
struct grant {
    uint64_t serial; /* Rises with each registration in the session. 0: no handle is granted. */
    uint64_t remote_address;
    uint32_t remote_key;
    uint32_t reserved;
};

/* The request to settle is a list of these, and its reply a list of all unanswered recalls. */
struct handle_report {
    uint64_t released; /* The serial of a handle that the job will not use again, or 0. */
    uint32_t slab;
    uint32_t reads; /* One-sided, since the last report. */
    uint32_t writes;
    uint32_t reserved;
};

struct recall {
    uint64_t serial;
    uint32_t slab;
    uint32_t reserved;
};

enum {
    MAX_REPORTS = MAX_CALL_DATA_BYTES / sizeof(struct handle_report),
    MAX_RECALLS = MAX_CALL_DATA_BYTES / sizeof(struct recall),
};

/*
 * A job uses its handles only for this long after it last asked for recalls. So one that was
 * suspended does not wake to a handle that the server has taken without its answer.
 */
#define HANDLE_LEASE (2 * SECOND)

/*
 * Searches a leaf of a hash table. The reply is an offset in the leaf, as a uint32_t, and the bytes
 * there: the first record with that fingerprint, or else the index, at offset 0.
 */
struct look_up_request {
    uint32_t slab;
    uint32_t offset;
    uint32_t fingerprint;
};
