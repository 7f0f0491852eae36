#include "objects/table/table.h"

#include <stdlib.h>

/* Caches grow and shrink all the time, and with few sizes each takes the place of another. */
enum {
    CACHE_STEP = 64
};

struct hash table_hash(const struct farpage_hash *table, const struct record *named)
{
    uint64_t bits;
    crypto_shorthash((uint8_t *)&bits, named->bytes, named->name_bytes, table->hash_key);
    return (struct hash){(uint32_t)(bits >> 32), (uint16_t)bits};
}

static uint64_t cache_cost(uint64_t bytes)
{
    return bytes ? (bytes + sizeof(size_t) + CACHE_STEP - 1) / CACHE_STEP * CACHE_STEP : 0;
}

bool bucket_resize(struct farpage_heap *heap, struct bucket *bucket, uint32_t bytes)
{
    uint64_t before = cache_cost(bucket->cache_bytes);
    uint64_t after = cache_cost(bytes);
    if (after != before) {
        /* Shrinking in place would leave crumbs that no cache fits. */
        uint8_t *cache = after ? malloc(after - sizeof(size_t)) : NULL;
        if (after > before && !cache)
            return false;
        if (cache && before)
            memcpy(cache, bucket->cache, min_u64(bytes, bucket->cache_bytes));
        if (cache || !after) {
            free(bucket->cache);
            bucket->cache = cache;
        }
        if (after > before)
            heap_budget_force(&heap->budget, after - before);
        else
            heap_budget_give(&heap->budget, before - after);
    }
    bucket->cache_bytes = bytes;
    return true;
}

bool bucket_replace(struct farpage_heap *heap, struct bucket *bucket, struct record *old,
                    const struct record *record)
{
    mutex_assert_held(&bucket->lock);
    uint32_t bytes = bucket->cache_bytes;
    uint32_t at = old ? (uint32_t)((uint8_t *)old - bucket->cache) : bytes;
    uint32_t old_size = old ? record_size(old) : 0;
    uint32_t size = record_size(record);
    if (size > old_size && !bucket_resize(heap, bucket, bytes - old_size + size))
        return false;
    assert(bucket->cache);
    if (size != old_size)
        memmove(bucket->cache + at + size, bucket->cache + at + old_size, bytes - at - old_size);
    memcpy(bucket->cache + at, record, size);
    bucket_resize(heap, bucket, bytes - old_size + size);
    bucket->cache_count += !old;
    return true;
}

void bucket_merge(const struct farpage_hash *table, const struct bucket *bucket,
                  const uint8_t *stored, uint32_t stored_bytes, record_visitor *visit,
                  void *context)
{
    for (uint32_t at = 0; at < bucket->cache_bytes;
         at += record_size(record_at(bucket->cache, at))) {
        const struct record *record = record_at(bucket->cache, at);
        if (!(record->flags & RECORD_GONE))
            visit(record, table_hash(table, record), context);
    }
    for (uint32_t at = 0; at < stored_bytes; at += record_size(record_at(stored, at))) {
        const struct record *record = record_at(stored, at);
        struct hash hash = table_hash(table, record);
        if (bucket_covers(bucket, hash.position) &&
            !records_find(bucket->cache, bucket->cache_bytes, record))
            visit(record, hash, context);
    }
}
