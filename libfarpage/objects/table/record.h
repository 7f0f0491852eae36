#pragma once

/* An entry of a hash table, as it lies in a bucket's cache and, sealed, in a leaf. */

#include "include/farpage.h"

#include <stdbool.h>
#include <string.h>

enum {
    LONGEST_NAME = 64,
    LONGEST_INLINE_VALUE = 188,

    RECORD_HEAT = 3,
    RECORD_DIRTY = 4,
    RECORD_GONE = 8,        /* It hides the leaf's record until the leaf is rewritten. */
    RECORD_OVERFLOWED = 16, /* Its value is a struct overflow. */
    RECORD_CLEARED =
        64, /* It is dirty, and the overflow of the leaf's record is destroyed already. */
    RECORD_DIGEST = 32, /* Its key is too long to be its name, which is the key's SHA-256. */
};

/* The name and then the value follow. */
struct record {
    uint8_t flags;
    uint8_t name_bytes;
    uint8_t value_bytes;
    uint8_t bytes[0];
};

enum {
    LONGEST_RECORD = sizeof(struct record) + LONGEST_NAME + LONGEST_INLINE_VALUE
};

union record_room {
    struct record record;
    uint8_t bytes[LONGEST_RECORD];
};

/*
 * An object that holds the key, if the name does not, and then the value. It belongs to its record
 * while that is dirty, and from then on to the leaf.
 */
struct overflow {
    farpage_pointer object;
    uint64_t key_bytes;
    uint64_t value_bytes;
};

static inline uint32_t record_size(const struct record *record)
{
    return (uint32_t)sizeof *record + record->name_bytes + record->value_bytes;
}

static inline struct record *record_at(const uint8_t *records, uint32_t offset)
{
    return (struct record *)(records + offset);
}

static inline const uint8_t *record_value(const struct record *record)
{
    return record->bytes + record->name_bytes;
}

static inline struct overflow record_overflow(const struct record *record)
{
    struct overflow overflow;
    memcpy(&overflow, record_value(record), sizeof overflow);
    return overflow;
}

static inline bool records_share_name(const struct record *a, const struct record *b)
{
    return a->name_bytes == b->name_bytes && memcmp(a->bytes, b->bytes, a->name_bytes) == 0 &&
           !((a->flags ^ b->flags) & RECORD_DIGEST);
}

/* In a row of records. NULL if none has that name. */
static inline struct record *records_find(const uint8_t *records, uint32_t bytes,
                                          const struct record *named)
{
    for (uint32_t at = 0; at < bytes; at += record_size(record_at(records, at)))
        if (records_share_name(record_at(records, at), named))
            return record_at(records, at);
    return NULL;
}
