#include "objects/table/table.h"

#include <stdlib.h>

enum {
    DEEPEST = 32,
    BUCKET_COST = sizeof(struct bucket) + BLOCK_OVERHEAD + SLOT_OVERHEAD,
};

static uint64_t directory_bytes(uint32_t depth)
{
    return sizeof(struct directory) + (sizeof(struct bucket *) << depth);
}

static uint64_t index_of(const struct directory *directory, uint64_t position)
{
    return position >> (DEEPEST - directory->depth);
}

static struct bucket *create_bucket(struct farpage_heap *heap)
{
    struct bucket *bucket = calloc(1, sizeof *bucket);
    if (bucket) {
        mutex_init(&bucket->lock, RANK_BUCKET);
        heap_budget_force(&heap->budget, BUCKET_COST);
    }
    return bucket;
}

static void destroy_bucket(struct farpage_heap *heap, struct bucket *bucket)
{
    store_release(heap->store, bucket->leaf.slot);
    bucket_resize(heap, bucket, 0);
    heap_budget_give(&heap->budget, BUCKET_COST);
    free(bucket);
}

int directory_init(struct farpage_hash *table)
{
    struct directory *directory = calloc(1, directory_bytes(0));
    struct bucket *bucket = directory ? create_bucket(table->heap) : NULL;
    if (!bucket) {
        free(directory);
        return -ENOMEM;
    }
    heap_budget_force(&table->heap->budget, directory_bytes(0));
    directory->buckets[0] = bucket;
    table->directory = directory;
    return 0;
}

void directory_destroy(struct farpage_hash *table)
{
    for (uint64_t position = 0; position < HASH_SPACE;) {
        struct bucket *bucket = directory_peek(table, position);
        position = bucket_end(bucket);
        destroy_bucket(table->heap, bucket);
    }
    for (struct directory *directory = table->directory, *earlier; directory; directory = earlier) {
        earlier = directory->earlier;
        heap_budget_give(&table->heap->budget, directory_bytes(directory->depth));
        free(directory);
    }
}

struct bucket *directory_peek(const struct farpage_hash *table, uint64_t position)
{
    const struct directory *directory = table->directory;
    return directory->buckets[index_of(directory, position)];
}

struct bucket *directory_lock(const struct farpage_hash *table, uint64_t position)
{
    for (;;) {
        struct bucket *bucket = directory_peek(table, position);
        mutex_lock(&bucket->lock);
        if (bucket_covers(bucket, position))
            return bucket;
        mutex_unlock(&bucket->lock);
    }
}

static bool deepen(struct farpage_hash *table)
{
    struct directory *old = table->directory;
    struct directory *directory =
        old->depth < DEEPEST ? malloc(directory_bytes(old->depth + 1)) : NULL;
    if (!directory)
        return false;
    directory->earlier = old;
    directory->depth = old->depth + 1;
    for (uint64_t i = 0; i < UINT64_C(1) << directory->depth; i++)
        atomic_init(&directory->buckets[i], old->buckets[i / 2]);
    heap_budget_force(&table->heap->budget, directory_bytes(directory->depth));
    table->directory = directory;
    return true;
}

/* The sibling's cache is as long as the bucket's to begin with. */
static void share_out(struct farpage_hash *table, struct bucket *bucket, struct bucket *sibling)
{
    uint32_t kept = 0;
    uint32_t moved = 0;
    for (uint32_t at = 0, size; at < bucket->cache_bytes; at += size) {
        const struct record *record = record_at(bucket->cache, at);
        size = record_size(record);
        if (table_hash(table, record).position < sibling->start) {
            memmove(bucket->cache + kept, record, size);
            kept += size;
        } else {
            memcpy(sibling->cache + moved, record, size);
            moved += size;
            sibling->cache_count++;
        }
    }
    bucket->cache_count -= sibling->cache_count;
    bucket_resize(table->heap, bucket, kept);
    bucket_resize(table->heap, sibling, moved);
}

bool directory_split(struct farpage_hash *table, struct bucket *bucket)
{
    mutex_assert_held(&bucket->lock);
    struct bucket *sibling = create_bucket(table->heap);
    if (!sibling)
        return false;
    mutex_lock(&table->directory_lock);
    bool can_split = bucket_resize(table->heap, sibling, bucket->cache_bytes) &&
                     (bucket->depth < table->directory->depth || deepen(table));
    if (can_split) {
        sibling->depth = ++bucket->depth;
        sibling->start = (uint32_t)bucket_end(bucket);
        sibling->leaf = bucket->leaf;
        store_retain(table->heap->store, sibling->leaf.slot);
        share_out(table, bucket, sibling);
        struct directory *directory = table->directory;
        for (uint64_t i = index_of(directory, sibling->start),
                      end = index_of(directory, bucket_end(sibling));
             i < end; i++)
            directory->buckets[i] = sibling;
    }
    mutex_unlock(&table->directory_lock);
    if (!can_split)
        destroy_bucket(table->heap, sibling);
    return can_split;
}
