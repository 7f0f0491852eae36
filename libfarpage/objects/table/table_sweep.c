/* The evacuator's part of a table. It passes over a bucket that is in use, and waits for none. */
#include "objects/table/table.h"

struct draft_leaf {
    uint32_t count;
    uint32_t bytes;
    uint16_t fingerprints[LEAF_RECORDS];
    uint8_t records[PAGE_BYTES];
};

static void add_to_draft(const struct record *record, struct hash hash, void *context)
{
    struct draft_leaf *draft = context;
    if (leaf_would_hold(draft->count + 1, draft->bytes + record_size(record))) {
        draft->fingerprints[draft->count] = hash.fingerprint;
        memcpy(draft->records + draft->bytes, record, record_size(record));
        record_at(draft->records, draft->bytes)->flags &= RECORD_OVERFLOWED | RECORD_DIGEST;
    }
    draft->count++;
    draft->bytes += record_size(record);
}

static void destroy_replaced_overflows(struct farpage_heap *heap, const struct bucket *bucket,
                                       const uint8_t *stored, uint32_t stored_bytes)
{
    struct error ignored;
    for (uint32_t at = 0; at < stored_bytes; at += record_size(record_at(stored, at))) {
        const struct record *old = record_at(stored, at);
        const struct record *cached = old->flags & RECORD_OVERFLOWED
                                          ? records_find(bucket->cache, bucket->cache_bytes, old)
                                          : NULL;
        if (cached && (cached->flags & (RECORD_DIRTY | RECORD_CLEARED)) == RECORD_DIRTY)
            object_destroy(heap, record_overflow(old).object, &ignored);
    }
}

/* Afterwards the leaf says all that the cache does. */
static int write_back(struct farpage_hash *table, struct object_writer *object_writer,
                      struct bucket *bucket)
{
    uint8_t stored[PAGE_BYTES];
    int stored_bytes =
        leaf_read(object_writer->fetcher, bucket->leaf, stored, &object_writer->error);
    if (stored_bytes < 0)
        return stored_bytes;

    struct draft_leaf draft;
    for (;;) {
        draft.count = draft.bytes = 0;
        bucket_merge(table, bucket, stored, (uint32_t)stored_bytes, add_to_draft, &draft);
        if (leaf_would_hold(draft.count, draft.bytes))
            break;
        if (!directory_split(table, bucket))
            return out_of_memory(&object_writer->error);
    }

    struct leaf leaf;
    int status = leaf_write(object_writer, draft.records, draft.bytes, draft.fingerprints, &leaf);
    if (status < 0)
        return status;
    destroy_replaced_overflows(table->heap, bucket, stored, (uint32_t)stored_bytes);
    store_release(table->heap->store, bucket->leaf.slot);
    bucket->leaf = leaf;
    return 0;
}

static bool is_cold(const struct record *record, bool forced)
{
    return forced || !(record->flags & RECORD_HEAT);
}

static bool has_cold_dirt(const struct bucket *bucket, bool forced)
{
    for (uint32_t at = 0; at < bucket->cache_bytes;
         at += record_size(record_at(bucket->cache, at))) {
        const struct record *record = record_at(bucket->cache, at);
        if ((record->flags & RECORD_DIRTY) && is_cold(record, forced))
            return true;
    }
    return false;
}

static void sweep_bucket(struct farpage_hash *table, struct object_writer *object_writer,
                         struct bucket *bucket, bool forced)
{
    /* A leaf that cannot be read back is no reason to let go of its records. */
    if (bucket->cache_bytes == 0 || !writer_can_read(object_writer->writer, bucket->leaf.slot))
        return;
    bool is_written = false;
    if (!object_writer->failure && has_cold_dirt(bucket, forced)) {
        object_writer->failure = write_back(table, object_writer, bucket);
        is_written = object_writer->failure == 0;
    }

    uint32_t kept = 0;
    for (uint32_t at = 0, size; at < bucket->cache_bytes; at += size) {
        struct record *record = record_at(bucket->cache, at);
        size = record_size(record);
        if (is_written)
            record->flags &= (uint8_t) ~(RECORD_DIRTY | RECORD_CLEARED);
        if (!(record->flags & RECORD_DIRTY) &&
            (is_cold(record, forced) || (record->flags & RECORD_GONE))) {
            bucket->cache_count--;
            continue;
        }
        record->flags -= (record->flags & RECORD_HEAT) > 0;
        memmove(bucket->cache + kept, record, size);
        kept += size;
    }
    object_writer->freed_bytes += bucket->cache_bytes - kept;
    bucket_resize(table->heap, bucket, kept);
}

void table_sweep(struct farpage_hash *table, struct object_writer *object_writer, uint64_t start,
                 uint64_t end, bool forced)
{
    for (uint64_t position = start; position < end;) {
        struct bucket *bucket = directory_peek(table, position);
        if (!mutex_try_lock(&bucket->lock)) {
            position += HASH_SPACE >> table->directory->depth;
            continue;
        }
        if (bucket->start == position)
            sweep_bucket(table, object_writer, bucket, forced);
        position = max_u64(position, bucket_end(bucket));
        mutex_unlock(&bucket->lock);
    }
}
