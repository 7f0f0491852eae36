#pragma once

/* Has servers search leaves. It is only ever a short cut: whatever goes wrong, reads remain. */

#include "net/wire/leaf_index.h"
#include "objects/heap/fetch_context.h"
#include "objects/table/record.h"
#include "store/store.h"

/* A courier's connection for calls to one server. */
struct enquirer;

/* Part of a leaf, as a server gave it. Nothing has checked it. */
struct clipping {
    slot_id slot;
    uint16_t fingerprint;
    struct leaf_span span; /* The length is 0 if there is none. */
    union {
        struct leaf_index index;
        uint8_t bytes[LONGEST_RECORD + LEAF_TAG_BYTES];
    };
};

/* The caller has filled in the first two fields of each, and the courier has a reader. */
void enquire(struct courier *courier, bool over_rdma, struct clipping *const *clippings,
             size_t count);

/* None may be borrowed. */
void enquirers_close(struct couriers *couriers);
