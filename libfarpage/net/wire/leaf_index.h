#pragma once

#include "base/units.h"

#include <assert.h>
#include <stdbool.h>

enum {
    LEAF_RECORDS = 59,
    LEAF_TAG_BYTES = 16
};

/*
 * The start of a *leaf*, a page of a far hash table. Sealed records follow it, back to back. It is
 * all that a server can read of them.
 */
struct leaf_index {
    uint32_t count;
    struct {
        uint16_t fingerprint;
        uint16_t end; /* In the page. */
    } entries[LEAF_RECORDS];
    uint8_t tag[LEAF_TAG_BYTES];
};

static_assert(sizeof(struct leaf_index) == 256, "it has no padding");

struct leaf_span {
    uint32_t offset;
    uint32_t length;
};

/* The length is 0 if the index is malformed there. */
struct leaf_span leaf_index_span(const struct leaf_index *index, uint32_t position);

/* The first record with that fingerprint. The length is 0 if there is none. */
struct leaf_span leaf_index_find(const struct leaf_index *index, uint16_t fingerprint);
