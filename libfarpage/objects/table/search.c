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

static bool is_settled_locally(struct bucket *bucket, const struct lookup *lookup,
                               const struct record **record)
{
    struct record *cached = records_find(bucket->cache, bucket->cache_bytes, &lookup->name.record);
    if (cached)
        cached->flags += (cached->flags & RECORD_HEAT) < RECORD_HEAT;
    *record = cached && !(cached->flags & RECORD_GONE) ? cached : NULL;
    return cached || bucket->leaf.slot == NO_SLOT;
}

bool search_begin(struct farpage_hash *table, struct lookup *lookup, struct bucket **bucket,
                  const struct record **record)
{
    lookup->hash = table_hash(table, &lookup->name.record);
    *bucket = directory_lock(table, lookup->hash.position);
    if (is_settled_locally(*bucket, lookup, record))
        return true;
    lookup->leaf = (*bucket)->leaf;
    store_retain(table->heap->store, lookup->leaf.slot);
    mutex_unlock(&(*bucket)->lock);
    return false;
}

bool search_finish(struct farpage_hash *table, struct lookup *lookup, struct bucket **bucket,
                   const struct record **record)
{
    *bucket = directory_lock(table, lookup->hash.position);
    if (is_settled_locally(*bucket, lookup, record))
        return true;
    if ((*bucket)->leaf.serial != lookup->leaf.serial) {
        mutex_unlock(&(*bucket)->lock);
        return false;
    }
    /* It comes in cold, so a key that is read once leaves at the hand's first pass. */
    *record = lookup->verdict == VERDICT_FOUND ? &lookup->found.record : NULL;
    if (*record && heap_budget_try_take(&table->heap->budget, 0, USE_NEW_DATA))
        bucket_replace(table->heap, *bucket, NULL, *record);
    return true;
}

int search(struct farpage_hash *table, struct lookup *lookup, struct bucket **bucket,
           const struct record **record, struct error *error)
{
    while (!search_begin(table, lookup, bucket, record)) {
        int status = look_up(table, &lookup, 1, error);
        store_release(table->heap->store, lookup->leaf.slot);
        if (status < 0 || search_finish(table, lookup, bucket, record))
            return status;
    }
    return 0;
}
