#pragma once

/*
 * A hash table, by extendible hashing. A bucket has a range of hashes, a leaf with their records,
 * and a cache whose records win over the leaf's. Splitting touches nothing far: both halves keep
 * the leaf, and each ignores the other's records until it writes one of its own.
 */

#include "base/mutex.h"
#include "objects/heap/heap.h"
#include "objects/table/leaf.h"

#include <sodium/crypto_shorthash.h>

#define HASH_SPACE (UINT64_C(1) << 32)

/* It lasts as long as its table. All but `start` is under its lock. */
struct bucket {
    struct mutex lock;
    uint32_t start;
    uint32_t depth; /* Its range is HASH_SPACE >> depth long. */
    struct leaf leaf;
    uint8_t *cache;
    uint32_t cache_bytes;
    uint32_t cache_count;
};

/* Threads may still be reading an earlier one, so they all stay. */
struct directory {
    struct directory *earlier;
    uint32_t depth;
    struct bucket *_Atomic buckets[];
};

struct farpage_hash {
    struct farpage_heap *heap;
    enum farpage_hash_way way;
    uint8_t hash_key[crypto_shorthash_KEYBYTES];
    struct directory *_Atomic directory;
    struct mutex directory_lock; /* For changing it. */
    atomic_bool has_overflows;
    LIST_ENTRY(farpage_hash) link;
};

/* Keyed, so that a fingerprint tells a server nothing. */
struct hash {
    uint32_t position;
    uint16_t fingerprint;
};

struct hash table_hash(const struct farpage_hash *table, const struct record *named);

static inline uint64_t bucket_end(const struct bucket *bucket)
{
    return bucket->start + (HASH_SPACE >> bucket->depth);
}

static inline bool bucket_covers(const struct bucket *bucket, uint64_t position)
{
    return position >= bucket->start && position < bucket_end(bucket);
}

/* directory.c */
int directory_init(struct farpage_hash *table);
void directory_destroy(struct farpage_hash *table);
struct bucket *directory_peek(const struct farpage_hash *table, uint64_t position);
struct bucket *directory_lock(const struct farpage_hash *table, uint64_t position);

/* The bucket keeps the lower half. False: out of memory. */
bool directory_split(struct farpage_hash *table, struct bucket *bucket);

/* bucket.c. These keep the budget, and never wait. False: out of memory, and nothing changed. */
bool bucket_replace(struct farpage_heap *heap, struct bucket *bucket, struct record *old,
                    const struct record *record);
bool bucket_resize(struct farpage_heap *heap, struct bucket *bucket, uint32_t bytes);

/* What the bucket holds now: its cache, and then those of its leaf's records that still count. */
typedef void record_visitor(const struct record *record, struct hash hash, void *context);
void bucket_merge(const struct farpage_hash *table, const struct bucket *bucket,
                  const uint8_t *stored, uint32_t stored_bytes, record_visitor *visit,
                  void *context);

/* table_sweep.c. Cools the buckets that start in a range, and sends their cold records off. */
void table_sweep(struct farpage_hash *table, struct object_writer *object_writer, uint64_t start,
                 uint64_t end, bool forced);
