#pragma once

/* The messages of docs/internals/protocol.md. Any change to them needs a new WIRE_VERSION. */

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "messages are sent as they lie in memory");

enum {
    WIRE_VERSION = 2,
    WIRE_MAGIC_BYTES = 8,
    WIRE_TOKEN_BYTES = 16,
    WIRE_PROOF_BYTES = 16,
    WIRE_NAME_BYTES = 72,
    WIRE_TITLE_BYTES = 128,
    WIRE_MAX_RDMA_ADDRESSES = 16,
    WIRE_MAX_TRANSFER_BYTES = 128 * 1024,
};

enum wire_purpose {
    WIRE_CONTROL = 1,
    WIRE_DATA = 2,
    WIRE_RESUMPTION = 3,
    WIRE_ADMINISTRATION = 4,
    WIRE_CALLS = 5,
    WIRE_TLS = 6,   /* After the welcome comes a TLS handshake, and in TLS another hello. */
    WIRE_PROBE = 7, /* A queue pair that only shows that an address works. */
};

enum wire_operation {
    WIRE_BORROW = 1,
    WIRE_RETURN = 2,
    WIRE_GOODBYE = 3,
    WIRE_READ = 4,
    WIRE_WRITE = 5,
    WIRE_POLL = 6,
    WIRE_RESUME = 7,
    WIRE_SURVEY = 8,
    WIRE_DRAIN = 9,
    WIRE_CANCEL_DRAIN = 10,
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
    WIRE_DRAINED = 9,
    WIRE_SUPERSEDED = 10,
    WIRE_UNCHANGED = 11,
    WIRE_STOPPING = 12,
    WIRE_OVER_QUOTA = 13,
    WIRE_KEY_NEEDED = 14,
    WIRE_KEYLESS = 15,
    WIRE_CROWDED = 16,
    WIRE_SESSION_CROWDED = 17,
};

enum wire_health {
    WIRE_HEALTH_UP = 0,
    WIRE_HEALTH_DRAINING = 1,
    WIRE_HEALTH_DRAINED = 2,
};

/* Whether a job could move its pages off the server, were it asked to. */
enum wire_drainability {
    WIRE_CAN_LEAVE = 0,
    WIRE_TOO_FEW_SERVERS = 1,
    WIRE_NO_ROOM = 2,
};

/* What has become of a job's control connection. */
enum wire_presence {
    WIRE_CONNECTED = 0,
    WIRE_VANISHED = 1,
    WIRE_HUNG_UP = 2,
};

enum wire_rdma_offer {
    WIRE_RDMA_OFFERED = 0,
    WIRE_RDMA_NO_DEVICE = 1,
    WIRE_RDMA_LOCK_LIMIT = 2,
    WIRE_RDMA_UNUSABLE = 3, /* The machine has a device that the server could not open. */
};

enum {
    WIRE_BORROW_FOR_RDMA = 1
};

/* Each side's first bytes, laid out alike in every version. */
struct wire_preamble {
    char magic[WIRE_MAGIC_BYTES];
    uint32_t version;
};

/* A session's secret. Only the welcome that begins the session carries it. */
struct wire_token {
    uint8_t bytes[WIRE_TOKEN_BYTES];
};

struct wire_hello {
    struct wire_preamble preamble;
    uint32_t purpose;
    /* The rest is zero, unless the connection joins or resumes a session. */
    uint64_t session;
    uint64_t serial;
    uint8_t proof[WIRE_PROOF_BYTES];
};

/* Follows the hello that begins a session. */
struct wire_introduction {
    char title[WIRE_TITLE_BYTES];
};

/* An IPv6 address, or an IPv4 one mapped into IPv6. */
struct wire_address {
    uint8_t bytes[16];
};

struct wire_welcome {
    struct wire_preamble preamble;
    uint32_t status;
    struct wire_token token;
    uint32_t slab_bytes;
    uint8_t rdma_offer;
    uint8_t rdma_reads; /* How many READs a queue pair may have in flight. */
    uint8_t has_traffic_class;
    uint8_t traffic_class;  /* For jobs that set none. */
    uint64_t instance;      /* Drawn at random when the server starts. */
    uint64_t session;       /* The number that goes with the token. It is no secret. */
    uint16_t rdma_ports[2]; /* For IPv4 and for IPv6. 0: no listener. */
    uint32_t rdma_address_count;
    struct wire_address rdma_addresses[WIRE_MAX_RDMA_ADDRESSES];
};

struct wire_call {
    uint32_t operation;
    uint32_t
        argument; /* Flags to borrow, a slab to return, a drainability, or an attempt's number. */
};

struct wire_server_usage {
    uint64_t capacity;
    uint64_t lent;
    uint32_t jobs;
    uint32_t lost_jobs; /* In their grace, and not among `jobs`. */
    uint32_t health;
    uint32_t stopping; /* 1 if a signal began the drain. */
};

struct wire_answer {
    uint32_t status;
    uint32_t slab;
    uint64_t remote_address;
    uint32_t remote_key;
    uint32_t loans; /* How many borrows of the session have succeeded. */
    struct wire_server_usage server_usage;
};

/* The answer to an administrator. A wire_job follows for each job, lost or not. */
struct wire_report {
    uint32_t status;
    uint32_t reserved;
    struct wire_server_usage server_usage;
};

struct wire_job {
    char name[WIRE_NAME_BYTES]; /* The HOST:PORT of its first connection. */
    char
        title[WIRE_TITLE_BYTES]; /* Its --job-name: any bytes, up to a zero. Others may share it. */
    uint64_t held;
    uint64_t silence; /* Nanoseconds since its last call. */
    uint32_t presence;
    uint32_t drainability; /* The last that it reported during this drain. */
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

static_assert(sizeof(struct wire_hello) == 48 && sizeof(struct wire_welcome) == 320 &&
                  sizeof(struct wire_answer) == 56 && sizeof(struct wire_report) == 40 &&
                  sizeof(struct wire_job) == 224,
              "messages have no padding");

struct wire_preamble wire_own_preamble(void);
bool wire_is_farpage(const struct wire_preamble *preamble);
const char *wire_status_text(uint32_t status);

/* Why a job cannot leave, for any drainability but WIRE_CAN_LEAVE. */
const char *wire_obstacle_text(uint32_t drainability);
extern const char *const wire_health_names[WIRE_HEALTH_DRAINED + 1];
