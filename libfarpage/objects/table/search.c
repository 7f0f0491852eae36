/* No bucket is locked during a lookup. Its leaf's serial shows afterwards whether it changed. */
#include "objects/table/search.h"

#include <openssl/sha.h>

void name_key(const void *key, size_t key_bytes, struct record *record)
{
    if (key_bytes > LONGEST_NAME) {
        *record = (struct record){.flags = RECORD_DIGEST, .name_bytes = SHA256_DIGEST_LENGTH};
        SHA256(key, key_bytes, record->bytes);
        return;
    }
    *record = (struct record){.name_bytes = (uint8_t)key_bytes};
    if (key_bytes > 0)
        memcpy(record->bytes, key, key_bytes);
}

/* Locks the bucket. True if its leaf need not be asked. */
static bool is_settled_locally(struct farpage_hash *table, struct lookup *lookup)
{
    struct bucket *bucket = lookup->bucket = directory_lock(table, lookup->hash.position);
    struct record *cached = records_find(bucket->cache, bucket->cache_bytes, &lookup->name.record);
    if (cached)
        cached->flags += (cached->flags & RECORD_HEAT) < RECORD_HEAT;
    lookup->record = cached && !(cached->flags & RECORD_GONE) ? cached : NULL;
    return cached || bucket->leaf.slot == NO_SLOT;
}

bool search_begin(struct farpage_hash *table, struct lookup *lookup)
{
    lookup->hash = table_hash(table, &lookup->name.record);
    if (is_settled_locally(table, lookup))
        return true;
    lookup->leaf = lookup->bucket->leaf;
    store_retain(table->heap->store, lookup->leaf.slot);
    mutex_unlock(&lookup->bucket->lock);
    return false;
}

bool search_finish(struct farpage_hash *table, struct lookup *lookup)
{
    if (is_settled_locally(table, lookup))
        return true;
    if (lookup->bucket->leaf.serial != lookup->leaf.serial) {
        mutex_unlock(&lookup->bucket->lock);
        return false;
    }
    /* It comes in cold, so a key that is read once leaves at the hand's first pass. */
    lookup->record = lookup->verdict == VERDICT_FOUND ? &lookup->found.record : NULL;
    if (lookup->record && heap_budget_try_take(&table->heap->budget, 0, USE_NEW_DATA))
        bucket_replace(table->heap, lookup->bucket, NULL, lookup->record);
    return true;
}

int search(struct farpage_hash *table, struct lookup *lookup, struct error *error)
{
    while (!search_begin(table, lookup)) {
        int status = look_up(table, &lookup, 1, error);
        store_release(table->heap->store, lookup->leaf.slot);
        if (status < 0 || search_finish(table, lookup))
            return status;
    }
    return 0;
}
