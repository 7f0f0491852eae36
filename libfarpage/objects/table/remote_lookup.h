#pragma once

/* Has servers search leaves. It is only ever a short cut: whatever goes wrong, reads remain. */

#include "net/wire/leaf_index.h"
#include "objects/heap/fetch_context.h"
#include "objects/table/record.h"
#include "store/store.h"

/* A fetch context's connection for calls to one server. */
struct lookup_connection;

/* Part of a leaf, as a server gave it. Nothing has checked it. */
struct leaf_excerpt {
    slot_id slot;
    uint16_t fingerprint;
    struct leaf_span span; /* The length is 0 if there is none. */
    union {
        struct leaf_index index;
        uint8_t bytes[LONGEST_RECORD + LEAF_TAG_BYTES];
    };
};

/* The caller has filled in the first two fields of each, and the fetch context has a reader. */
void remote_look_up(struct fetch_context *fetcher, bool over_rdma,
                    struct leaf_excerpt *const *leaf_excerpts, size_t count);

/* None may be borrowed. */
void lookup_connections_close(struct fetch_contexts *contexts);
