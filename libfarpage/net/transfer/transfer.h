#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_TRANSFER_BYTES = 128 * 1024
};

/* A piece of a server's memory, lent to this job. */
struct slab {
    uint32_t id;
    uint32_t remote_key;
    uint64_t remote_address;
    struct handle *handle; /* In place of those two, if the server registers slabs on demand. */
};

enum transfer_kind {
    TRANSFER_READ,
    TRANSFER_WRITE,
};

/* It and its buffer belong to the channel from submission until they are reaped. */
struct transfer {
    enum transfer_kind kind;
    struct slab slab;
    uint32_t offset;
    uint32_t length; /* 1 to MAX_TRANSFER_BYTES */
    uint8_t *buffer; /* Inside the channel's arena. */
    void *owner;     /* The submitter's. */
    /* Reads in a row with the same group, unless it is NULL, may finish only with the last. */
    const void *group;
    bool is_urgent; /* A thread waits for it, so it passes those that have yet to be sent. */
    bool failed;    /* Set by channel_abandon(). A write may still land. */
    struct transfer *next;
};
