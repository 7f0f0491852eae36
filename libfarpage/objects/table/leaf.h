#pragma once

/* A stored page of records. It never changes: a bucket gets a new one. */

#include "net/wire/leaf_index.h"
#include "objects/heap/object_writer.h"
#include "objects/heap/seal.h"
#include "objects/table/record.h"

struct leaf {
    slot_id slot; /* NO_SLOT: there is none. */
    uint64_t serial;
};

static inline bool leaf_would_hold(uint32_t count, uint32_t bytes)
{
    return count <= LEAF_RECORDS &&
           sizeof(struct leaf_index) + bytes + (uint64_t)count * SEAL_BYTES <= PAGE_BYTES;
}

/* Each is false unless those very bytes were written there. */
bool leaf_vouches_for(EVP_CIPHER_CTX *cipher, struct leaf leaf, const struct leaf_index *index);
bool leaf_open_record(EVP_CIPHER_CTX *cipher, struct leaf leaf, struct leaf_span span,
                      const uint8_t *sealed, uint8_t *record);

/* Puts all its records in a row, and returns how many bytes they take. */
int leaf_read(struct fetch_context *fetcher, struct leaf leaf, uint8_t records[PAGE_BYTES],
              struct error *error);

/* There is a fingerprint for each record. No records make no leaf. */
int leaf_write(struct object_writer *object_writer, const uint8_t *records, uint32_t bytes,
               const uint16_t *fingerprints, struct leaf *leaf);
