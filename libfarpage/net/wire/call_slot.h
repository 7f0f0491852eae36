#pragma once

/* What the ends of an RDMA call connection exchange. docs/internals/calls.md gives the reasons. */

#include "net/wire/procedure.h"

#include <stddef.h>

enum call_kind {
    CALL_REQUEST = 1,
    CALL_REPLY = 2,
};

/* A frame is this header and `length` bytes of body. */
struct call_header {
    uint64_t checksum; /* Of the rest of the frame. */
    uint64_t sequence; /* Counts the connection's calls from 1. */
    uint32_t kind;
    uint32_t code; /* A request's procedure, or a reply's status. */
    uint32_t length;
    uint32_t server_time;  /* Nanoseconds from the doorbell to the reply. */
    uint32_t server_sends; /* Posted on this connection so far. Both wrap around. */
    uint32_t server_receives;
};

enum doorbell_kind {
    DOORBELL_LEAVE_REPLY = 1, /* A request lies in the slot, and its reply will be fetched. */
    DOORBELL_SEND_REPLY = 2,  /* A request lies in the slot, and its reply is to be sent. */
    DOORBELL_SEND_AFTER_ALL = 3,
};

struct call_doorbell {
    uint64_t sequence;
    uint32_t slot;
    uint32_t kind;
};

enum {
    CALL_SLOT_BYTES = MAX_CALL_BYTES + 64,
    DOORBELLS_PER_CALL = 2,
    DOORBELLS_IN_FLIGHT = DOORBELLS_PER_CALL * CALLS_IN_FLIGHT,
};

/* Each end registers one. A slot of the server's holds first a request and then its reply. */
struct call_area {
    uint8_t slots[CALLS_IN_FLIGHT][CALL_SLOT_BYTES];
    struct call_doorbell doorbells[DOORBELLS_IN_FLIGHT];
};

/* The private data with which a server accepts or rejects a queue pair. */
struct rdma_admission {
    uint16_t status;
    uint16_t is_on_demand; /* 1: only some of the session's slabs are registered at a time. */
    uint32_t remote_key;   /* Those of a call connection's area. */
    uint64_t remote_address;
};

static_assert(sizeof(struct call_header) == 40 && sizeof(struct call_doorbell) == 16 &&
                  sizeof(struct rdma_admission) == 16,
              "messages have no padding");

enum call_finding {
    CALL_ABSENT,  /* Not written yet, torn, or another call's. */
    CALL_PARTIAL, /* The header fits, and says that there is more. Nothing is verified yet. */
    CALL_WHOLE,
};

static inline uint32_t call_frame_bytes(const struct call_header *header)
{
    return (uint32_t)sizeof *header + header->length;
}

/* Fills in the checksum. */
void call_slot_set_checksum(struct call_header *header, const void *body);

/* Once the frame can be seen whole, no store of this function is still to come. */
void call_slot_put(uint8_t *slot, const struct call_header *header, const void *body);

/* Looks for a frame in the first `count` bytes of a slot that nobody is writing. */
enum call_finding call_slot_examine(const uint8_t *slot, size_t count, enum call_kind kind,
                                    uint64_t sequence, struct call_header *header);

/* Copies a request out of a slot that its client may be rewriting, and examines the copy. */
bool call_slot_take_request(const uint8_t *slot, uint64_t sequence, uint8_t copy[CALL_SLOT_BYTES],
                            struct call_header *header);

/* The same for a doorbell of which `count` bytes arrived. */
bool call_doorbell_take(const struct call_doorbell *arrived, size_t count,
                        struct call_doorbell *doorbell);
