/* Buckets only split, so a position in the space of hashes stays a good cursor. */
#include "objects/table/search.h"

#include <stdlib.h>

struct copy {
    uint8_t *records;
    uint32_t bytes;
};

static void add_to_copy(const struct record *record, struct hash hash, void *context)
{
    struct copy *copy = context;
    (void)hash;
    memcpy(copy->records + copy->bytes, record, record_size(record));
    copy->bytes += record_size(record);
}

static int copy_bucket(struct farpage_hash *table, const struct bucket *bucket, struct copy *copy,
                       struct error *error)
{
    uint8_t stored[PAGE_BYTES];
    struct fetch_context *fetcher;
    int status = fetch_context_borrow(table->heap, &fetcher, error);
    if (status < 0)
        return status;
    int stored_bytes = leaf_read(fetcher, bucket->leaf, stored, error);
    fetch_context_return(fetcher);
    if (stored_bytes < 0)
        return stored_bytes;
    copy->records = malloc(bucket->cache_bytes + PAGE_BYTES);
    if (!copy->records)
        return out_of_memory(error);
    bucket_merge(table, bucket, stored, (uint32_t)stored_bytes, add_to_copy, copy);
    return 0;
}

static int visit_inline(const struct record *record, farpage_hash_visitor *visitor, void *context)
{
    return visitor(record->bytes, record->name_bytes, record_value(record), record->value_bytes,
                   context);
}

/* The copy's overflow may have been replaced since, so the name is searched for again. */
static int visit_overflowed(struct farpage_hash *table, const struct record *named,
                            farpage_hash_visitor *visitor, void *context, struct error *error)
{
    struct lookup lookup;
    memcpy(lookup.name.bytes, named, record_size(named));
    int status = search(table, &lookup, error);
    if (status < 0)
        return status;
    const struct record *record = lookup.record;
    if (!record || !(record->flags & RECORD_OVERFLOWED)) {
        if (record)
            memcpy(lookup.name.bytes, record, record_size(record));
        mutex_unlock(&lookup.bucket->lock);
        return record ? visit_inline(&lookup.name.record, visitor, context) : 0;
    }

    struct overflow overflow = record_overflow(record);
    uint8_t *bytes = malloc(overflow.key_bytes + overflow.value_bytes);
    status = bytes ? object_copy_out(table->heap, overflow.object, 0, bytes,
                                     overflow.key_bytes + overflow.value_bytes, error)
                   : out_of_memory(error);
    mutex_unlock(&lookup.bucket->lock);
    if (status == 0)
        status = visitor(overflow.key_bytes ? bytes : named->bytes,
                         overflow.key_bytes ? overflow.key_bytes : named->name_bytes,
                         bytes + overflow.key_bytes, overflow.value_bytes, context);
    free(bytes);
    return status;
}

int farpage_hash_each(farpage_hash *table, farpage_hash_visitor *visitor, void *context)
{
    struct error *error = failure_of_thread();
    int status = heap_check(table->heap);
    for (uint64_t position = 0; status == 0 && position < HASH_SPACE;) {
        struct copy copy = {0};
        struct bucket *bucket = directory_lock(table, position);
        status = copy_bucket(table, bucket, &copy, error);
        position = bucket_end(bucket);
        mutex_unlock(&bucket->lock);

        for (uint32_t at = 0; status == 0 && at < copy.bytes;
             at += record_size(record_at(copy.records, at))) {
            const struct record *record = record_at(copy.records, at);
            status = record->flags & RECORD_OVERFLOWED
                         ? visit_overflowed(table, record, visitor, context, error)
                         : visit_inline(record, visitor, context);
        }
        free(copy.records);
    }
    return status;
}
