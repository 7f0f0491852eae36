#pragma once

/* The messages of docs/protocol.md. Any change to them needs a new WIRE_VERSION. */

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "messages are sent as they lie in memory");

enum {
    WIRE_VERSION = 1,
    WIRE_MAGIC_BYTES = 8,
    WIRE_TOKEN_BYTES = 16,
    WIRE_MAX_TRANSFER_BYTES = 128 * 1024,
};

enum wire_purpose {
    WIRE_CONTROL = 1,
    WIRE_DATA = 2,
};

enum wire_operation {
    WIRE_BORROW = 1,
    WIRE_RETURN = 2,
    WIRE_GOODBYE = 3,
    WIRE_READ = 4,
    WIRE_WRITE = 5,
};

enum wire_status {
    WIRE_OK = 0,
    WIRE_WRONG_VERSION = 1,
    WIRE_BAD_REQUEST = 2,
    WIRE_NO_SESSION = 3,
    WIRE_NO_SLAB = 4,
    WIRE_OUT_OF_BOUNDS = 5,
    WIRE_FULL = 6,
    WIRE_NO_MEMORY = 7,
    WIRE_CANNOT_REGISTER = 8,
};

enum wire_rdma_offer {
    WIRE_RDMA_OFFERED = 0,
    WIRE_RDMA_NO_DEVICE = 1,
    WIRE_RDMA_LOCK_LIMIT = 2,
};

enum {
    WIRE_BORROW_FOR_RDMA = 1
};

/* Each side's first bytes, laid out alike in every version. */
struct wire_preamble {
    char magic[WIRE_MAGIC_BYTES];
    uint32_t version;
};

struct wire_token {
    uint8_t bytes[WIRE_TOKEN_BYTES];
};

struct wire_hello {
    struct wire_preamble preamble;
    uint32_t purpose;
    struct wire_token token;
};

struct wire_welcome {
    struct wire_preamble preamble;
    uint32_t status;
    struct wire_token token;
    uint32_t slab_bytes;
    uint8_t rdma_offer;
    uint8_t rdma_reads; /* How many READs a queue pair may have in flight. */
    uint16_t rdma_port;
};

struct wire_call {
    uint32_t operation;
    uint32_t argument; /* Flags to borrow, a slab to return. */
};

struct wire_answer {
    uint32_t status;
    uint32_t slab;
    uint64_t remote_address;
    uint32_t remote_key;
    uint32_t reserved;
    uint64_t capacity;
};

struct wire_request {
    uint32_t operation;
    uint32_t slab;
    uint32_t offset;
    uint32_t length;
};

struct wire_reply {
    uint32_t status;
    uint32_t length; /* Of the bytes that follow. */
};

static_assert(sizeof(struct wire_hello) == 32 && sizeof(struct wire_welcome) == 40 &&
                  sizeof(struct wire_answer) == 32,
              "messages have no padding");

struct wire_preamble wire_own_preamble(void);
bool wire_is_farpage(const struct wire_preamble *preamble);
const char *wire_status_text(uint32_t status);
