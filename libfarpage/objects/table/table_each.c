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
    struct courier *courier;
    int status = courier_borrow(table->heap, &courier, error);
    if (status < 0)
        return status;
    int stored_bytes = leaf_read(courier, bucket->leaf, stored, error);
    courier_return(courier);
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

/* The copy's spill may have been replaced since, so the name is searched for again. */
static int visit_spilled(struct farpage_hash *table, const struct record *named,
                         farpage_hash_visitor *visitor, void *context, struct error *error)
{
    struct lookup lookup;
    struct bucket *bucket;
    const struct record *record;
    memcpy(lookup.name.bytes, named, record_size(named));
    int status = search(table, &lookup, &bucket, &record, error);
    if (status < 0)
        return status;
    if (!record || !(record->flags & RECORD_SPILLED)) {
        if (record)
            memcpy(lookup.name.bytes, record, record_size(record));
        pthread_mutex_unlock(&bucket->lock);
        return record ? visit_inline(&lookup.name.record, visitor, context) : 0;
    }

    struct spill spill = record_spill(record);
    uint8_t *bytes = malloc(spill.key_bytes + spill.value_bytes);
    status = bytes ? object_copy_out(table->heap, spill.object, 0, bytes,
                                     spill.key_bytes + spill.value_bytes, error)
                   : out_of_memory(error);
    pthread_mutex_unlock(&bucket->lock);
    if (status == 0)
        status = visitor(spill.key_bytes ? bytes : named->bytes,
                         spill.key_bytes ? spill.key_bytes : named->name_bytes,
                         bytes + spill.key_bytes, spill.value_bytes, context);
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
        pthread_mutex_unlock(&bucket->lock);

        for (uint32_t at = 0; status == 0 && at < copy.bytes;
             at += record_size(record_at(copy.records, at))) {
            const struct record *record = record_at(copy.records, at);
            status = record->flags & RECORD_SPILLED
                         ? visit_spilled(table, record, visitor, context, error)
                         : visit_inline(record, visitor, context);
        }
        free(copy.records);
    }
    return status;
}
