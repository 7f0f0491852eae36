/* The calls on single keys. */
#include "objects/table/search.h"

#include <stdlib.h>
#include <sys/random.h>

int farpage_hash_create(farpage_heap *heap, enum farpage_hash_way way, farpage_hash **created)
{
    struct error *error = failure_of_thread();
    int status = heap_check(heap);
    if (status < 0)
        return status;
    if ((unsigned)way >= WAY_COUNT)
        return error_set(error, -EINVAL, "there is no way %d to look up keys", (int)way);
    if (way > last_way(heap))
        return error_set(error, -ENOTSUP,
                         "that way to look up keys needs %s; use FARPAGE_HASH_AUTO",
                         way == FARPAGE_HASH_HYBRID ? "servers" : "RDMA to every server");

    struct farpage_hash *table = calloc(1, sizeof *table);
    if (!table)
        return out_of_memory(error);
    table->heap = heap;
    table->way = way;
    status =
        getentropy(table->hash_key, sizeof table->hash_key) == 0 ? directory_init(table) : -errno;
    if (status < 0) {
        free(table);
        return error_set(error, status, "cannot create a table: %s", strerror(-status));
    }
    mutex_lock(&heap->tables_lock);
    LIST_INSERT_HEAD(&heap->tables, table, link);
    mutex_unlock(&heap->tables_lock);
    *created = table;
    return 0;
}

static void destroy_overflow(struct farpage_heap *heap, const struct record *record)
{
    struct error ignored;
    if (record->flags & RECORD_OVERFLOWED)
        object_destroy(heap, record_overflow(record).object, &ignored);
}

/* Those of a leaf that cannot be read stay until the heap is closed. */
static void destroy_overflows(struct farpage_hash *table, struct fetch_context *fetcher,
                              const struct bucket *bucket)
{
    uint8_t stored[PAGE_BYTES];
    struct error ignored;
    int bytes = leaf_read(fetcher, bucket->leaf, stored, &ignored);
    for (uint32_t at = 0; (int)at < bytes; at += record_size(record_at(stored, at))) {
        const struct record *record = record_at(stored, at);
        const struct record *cached = records_find(bucket->cache, bucket->cache_bytes, record);
        if (bucket_covers(bucket, table_hash(table, record).position) &&
            !(cached && (cached->flags & RECORD_CLEARED)))
            destroy_overflow(table->heap, record);
    }
    for (uint32_t at = 0; at < bucket->cache_bytes; at += record_size(record_at(bucket->cache, at)))
        if (record_at(bucket->cache, at)->flags & RECORD_DIRTY)
            destroy_overflow(table->heap, record_at(bucket->cache, at));
}

void farpage_hash_destroy(farpage_hash *table)
{
    if (!table || heap_is_inherited(table->heap))
        return;
    mutex_lock(&table->heap->tables_lock);
    LIST_REMOVE(table, link);
    mutex_unlock(&table->heap->tables_lock);

    struct fetch_context *fetcher;
    struct error ignored;
    if (table->has_overflows && fetch_context_borrow(table->heap, &fetcher, &ignored) == 0) {
        /* A fetch context without a reader has just waited in vain, and would for each leaf. */
        fetch_context_prepare(fetcher, &ignored);
        for (uint64_t at = 0; at < HASH_SPACE && fetcher->reader;
             at = bucket_end(directory_peek(table, at)))
            destroy_overflows(table, fetcher, directory_peek(table, at));
        fetch_context_return(fetcher);
    }
    directory_destroy(table);
    free(table);
}

static int overflow_value(struct farpage_hash *table, struct record *record, const void *key,
                          size_t key_bytes, const void *value, size_t value_bytes,
                          struct error *error)
{
    struct overflow overflow = {.key_bytes = record->flags & RECORD_DIGEST ? key_bytes : 0,
                                .value_bytes = value_bytes};
    uint64_t bytes = overflow.key_bytes + value_bytes;
    int status = object_create(table->heap, bytes < value_bytes ? UINT64_MAX : bytes,
                               &overflow.object, error);
    if (status < 0)
        return status;
    table->has_overflows = true;
    record->flags |= RECORD_OVERFLOWED;
    record->value_bytes = sizeof overflow;
    memcpy(record->bytes + record->name_bytes, &overflow, sizeof overflow);
    if (overflow.key_bytes > 0)
        status = object_copy_in(table->heap, overflow.object, 0, key, overflow.key_bytes, error);
    if (status == 0 && value_bytes > 0)
        status = object_copy_in(table->heap, overflow.object, overflow.key_bytes, value,
                                value_bytes, error);
    return status;
}

/*
 * `present` is the name's record, if that is known. Its overflow goes at once, because in a full
 * store the leaf cannot be rewritten until there is room. It unlocks the bucket.
 */
static int overwrite(struct farpage_hash *table, struct bucket *bucket,
                     const struct record *present, struct record *record, struct error *error)
{
    union record_room old = {.bytes = {0}};
    struct record *cached = records_find(bucket->cache, bucket->cache_bytes, record);
    if (cached)
        present = cached;
    if (present)
        memcpy(old.bytes, present, record_size(present));
    uint8_t flags = old.record.flags;
    if (present && (!(flags & RECORD_DIRTY) || (flags & RECORD_CLEARED)))
        record->flags |= RECORD_CLEARED;
    if (present && !(record->flags & RECORD_GONE))
        record->flags |= (uint8_t)min_u64((flags & RECORD_HEAT) + 1, RECORD_HEAT);
    record->flags |= RECORD_DIRTY;

    bool is_replaced = bucket_replace(table->heap, bucket, cached, record);
    if (is_replaced)
        destroy_overflow(table->heap, &old.record);
    /* Keeps searches short. A bucket that cannot split now does when it is written. */
    if (!leaf_would_hold(bucket->cache_count, bucket->cache_bytes))
        directory_split(table, bucket);
    mutex_unlock(&bucket->lock);
    return is_replaced ? 0 : out_of_memory(error);
}

int farpage_hash_put(farpage_hash *table, const void *key, size_t key_bytes, const void *value,
                     size_t value_bytes)
{
    struct error *error = failure_of_thread();
    union record_room room;
    struct record *record = &room.record;
    int status = heap_check(table->heap);
    if (status < 0)
        return status;
    name_key(key, key_bytes, record);
    if ((record->flags & RECORD_DIGEST) || value_bytes > LONGEST_INLINE_VALUE) {
        status = overflow_value(table, record, key, key_bytes, value, value_bytes, error);
    } else if (value_bytes > 0) {
        record->value_bytes = (uint8_t)value_bytes;
        memcpy(record->bytes + record->name_bytes, value, value_bytes);
    }
    if (status == 0)
        status = heap_budget_take(&table->heap->budget, 0, USE_NEW_DATA, error);
    if (status == 0)
        status = overwrite(table, directory_lock(table, table_hash(table, record).position), NULL,
                           record, error);
    if (status < 0)
        destroy_overflow(table->heap, record);
    return status;
}

static int no_such_key(struct error *error)
{
    static const char text[] = "the table has no such key";
    memcpy(error->text, text, sizeof text);
    return -ENOENT;
}

int farpage_hash_delete(farpage_hash *table, const void *key, size_t key_bytes)
{
    struct error *error = failure_of_thread();
    struct lookup lookup;
    int status = heap_check(table->heap);
    if (status < 0)
        return status;
    name_key(key, key_bytes, &lookup.name.record);
    /* It may use the room that puts leave, since deleting is the way out of a full store. */
    status = heap_budget_take(&table->heap->budget, 0, USE_COPY, error);
    if (status == 0)
        status = search(table, &lookup, error);
    if (status != 0)
        return status;
    if (!lookup.record) {
        mutex_unlock(&lookup.bucket->lock);
        return no_such_key(error);
    }
    lookup.name.record.flags |= RECORD_GONE;
    return overwrite(table, lookup.bucket, lookup.record, &lookup.name.record, error);
}

/* It unlocks the bucket, which keeps an overflow alive until then. */
static int answer(struct farpage_hash *table, const struct lookup *lookup,
                  farpage_hash_query *query, struct error *error)
{
    const struct record *record = lookup->record;
    bool has_overflow = record && (record->flags & RECORD_OVERFLOWED);
    struct overflow overflow = has_overflow ? record_overflow(record) : (struct overflow){0};
    query->value_bytes = has_overflow ? overflow.value_bytes : record ? record->value_bytes : 0;
    query->status = 0;
    int status = 0;
    if (!record)
        query->status = no_such_key(error);
    else if (query->value_bytes > query->capacity)
        query->status = error_set(error, -ERANGE, "the value has %zu bytes, and the buffer %zu",
                                  query->value_bytes, query->capacity);
    else if (query->value_bytes > 0 && has_overflow)
        status = object_copy_out(table->heap, overflow.object, overflow.key_bytes, query->value,
                                 overflow.value_bytes, error);
    else if (query->value_bytes > 0)
        memcpy(query->value, record_value(record), record->value_bytes);
    mutex_unlock(&lookup->bucket->lock);
    return status;
}

int farpage_hash_get(farpage_hash *table, const void *key, size_t key_bytes, void *value,
                     size_t capacity, size_t *value_bytes)
{
    struct error *error = failure_of_thread();
    farpage_hash_query query = {.value = value, .capacity = capacity};
    struct lookup lookup;
    int status = heap_check(table->heap);
    if (status < 0)
        return status;
    name_key(key, key_bytes, &lookup.name.record);
    status = search(table, &lookup, error);
    if (status == 0)
        status = answer(table, &lookup, &query, error);
    *value_bytes = query.value_bytes;
    return status < 0 ? status : query.status;
}

/* Goes on from `*next` until it has as many misses as can be looked up together. */
static int get_some(struct farpage_hash *table, farpage_hash_query **next,
                    const farpage_hash_query *end, struct error *error)
{
    struct lookup lookups[LOOKUPS_AT_ONCE];
    struct lookup *missed[LOOKUPS_AT_ONCE];
    farpage_hash_query *askers[LOOKUPS_AT_ONCE];
    size_t count = 0;
    int status = 0;
    for (; status == 0 && *next < end && count < LOOKUPS_AT_ONCE; ++*next) {
        missed[count] = &lookups[count];
        askers[count] = *next;
        name_key((*next)->key, (*next)->key_bytes, &lookups[count].name.record);
        if (search_begin(table, &lookups[count]))
            status = answer(table, &lookups[count], *next, error);
        else
            count++;
    }
    if (status == 0 && count > 0)
        status = look_up(table, missed, count, error);
    for (size_t i = 0; i < count; i++) {
        store_release(table->heap->store, lookups[i].leaf.slot);
        if (status == 0 && !search_finish(table, &lookups[i]))
            status = search(table, &lookups[i], error);
        if (status == 0)
            status = answer(table, &lookups[i], askers[i], error);
    }
    return status;
}

int farpage_hash_get_many(farpage_hash *table, farpage_hash_query *queries, size_t count)
{
    int status = heap_check(table->heap);
    for (farpage_hash_query *next = queries; status == 0 && next < queries + count;)
        status = get_some(table, &next, queries + count, failure_of_thread());
    return status;
}
