#include "objects/table/lookup.h"

#include "base/clock.h"

enum farpage_hash_way last_way(const struct farpage_heap *heap)
{
    uint32_t servers = store_server_count(heap->store);
    for (uint32_t i = 0; i < servers; i++)
        if (store_server_transport(heap->store, i) != TRANSPORT_RDMA)
            return FARPAGE_HASH_HYBRID;
    return servers > 0 ? FARPAGE_HASH_FETCHING : FARPAGE_HASH_ONE_SIDED;
}

/* The verdict stays open after wrong bytes, and when another name has the same fingerprint. */
static void judge(struct cipher *cipher, struct lookup *lookup)
{
    const struct clipping *clipping = &lookup->clipping;
    if (clipping->span.offset == 0 && clipping->span.length == sizeof clipping->index) {
        if (leaf_index_find(&clipping->index, clipping->fingerprint).length == 0 &&
            leaf_vouches_for(cipher, lookup->leaf, &clipping->index))
            lookup->verdict = VERDICT_ABSENT;
    } else if (leaf_open_record(cipher, lookup->leaf, clipping->span, clipping->bytes,
                                lookup->found.bytes) &&
               records_share_name(&lookup->found.record, &lookup->name.record)) {
        lookup->verdict = VERDICT_FOUND;
    }
}

static void by_calls(struct courier *courier, enum farpage_hash_way way,
                     struct lookup *const *lookups, size_t count)
{
    struct heap_counters *counters = &courier->heap->counters;
    struct clipping *clippings[LOOKUPS_AT_ONCE] = {0};
    for (size_t i = 0; i < count; i++)
        clippings[i] = &lookups[i]->clipping;
    enquire(courier, way == FARPAGE_HASH_FETCHING, clippings, count);
    for (size_t i = 0; i < count; i++) {
        judge(courier->cipher, lookups[i]);
        counters->bytes_fetched += clippings[i]->span.length;
        counters->lookup_round_trips += clippings[i]->span.length > 0;
        counters->lookups[way] += lookups[i]->verdict != VERDICT_OPEN;
    }
}

/* Reads the span of each open lookup that has one. */
static int read_spans(struct courier *courier, struct lookup *const *lookups, size_t count,
                      struct error *error)
{
    struct errand errands[LOOKUPS_AT_ONCE];
    size_t wanted = 0;
    for (size_t i = 0; i < count; i++) {
        struct clipping *clipping = &lookups[i]->clipping;
        if (lookups[i]->verdict == VERDICT_OPEN && clipping->span.length > 0)
            errands[wanted++] = (struct errand){clipping->slot, clipping->span.offset,
                                                clipping->span.length, clipping->bytes};
    }
    courier->heap->counters.lookup_round_trips += wanted;
    int status = courier_read_excerpts(courier, errands, wanted, error);
    for (size_t i = 0; status == 0 && i < count; i++)
        if (lookups[i]->verdict == VERDICT_OPEN)
            judge(courier->cipher, lookups[i]);
    return status;
}

static int by_reads(struct courier *courier, struct lookup *const *lookups, size_t count,
                    struct error *error)
{
    uint64_t open = 0;
    for (size_t i = 0; i < count; i++) {
        lookups[i]->clipping.span = (struct leaf_span){0, sizeof(struct leaf_index)};
        open += lookups[i]->verdict == VERDICT_OPEN;
    }
    if (open == 0)
        return 0;
    courier->heap->counters.lookups[FARPAGE_HASH_ONE_SIDED] += open;
    int status = read_spans(courier, lookups, count, error);
    for (size_t i = 0; status == 0 && i < count; i++) {
        struct clipping *clipping = &lookups[i]->clipping;
        if (lookups[i]->verdict == VERDICT_OPEN)
            clipping->span = leaf_index_find(&clipping->index, clipping->fingerprint);
        if (clipping->span.length > sizeof clipping->bytes)
            clipping->span.length = 0;
    }
    return status < 0 ? status : read_spans(courier, lookups, count, error);
}

/* The store checks the page, and rebuilds it if it is wrong. */
static int by_whole_leaf(struct courier *courier, struct lookup *lookup, struct error *error)
{
    uint8_t records[PAGE_BYTES];
    courier->heap->counters.lookup_round_trips++;
    int bytes = leaf_read(courier, lookup->leaf, records, error);
    if (bytes < 0)
        return bytes;
    const struct record *record = records_find(records, (uint32_t)bytes, &lookup->name.record);
    if (record)
        memcpy(lookup->found.bytes, record, record_size(record));
    lookup->verdict = record ? VERDICT_FOUND : VERDICT_ABSENT;
    return 0;
}

int look_up(struct farpage_hash *table, struct lookup *const *lookups, size_t count,
            struct error *error)
{
    struct courier *courier;
    int status = courier_borrow(table->heap, &courier, error);
    if (status < 0)
        return status;
    for (size_t i = 0; i < count; i++) {
        lookups[i]->verdict = VERDICT_OPEN;
        lookups[i]->clipping.slot = lookups[i]->leaf.slot;
        lookups[i]->clipping.fingerprint = lookups[i]->hash.fingerprint;
        lookups[i]->clipping.span = (struct leaf_span){0};
    }

    enum farpage_hash_way last = last_way(table->heap);
    enum farpage_hash_way way = table->way ? table->way : way_choose(&courier->chooser, last);
    uint64_t start = clock_now();
    status = courier_prepare(courier, error);
    if (status == 0 && way != FARPAGE_HASH_ONE_SIDED)
        by_calls(courier, way, lookups, count);
    if (status == 0)
        status = by_reads(courier, lookups, count, error);
    for (size_t i = 0; status == 0 && i < count; i++)
        if (lookups[i]->verdict == VERDICT_OPEN)
            status = by_whole_leaf(courier, lookups[i], error);
    if (table->way == FARPAGE_HASH_AUTO)
        way_note(&courier->chooser, last, (clock_now() - start) / max_u64(count, 1));
    courier_return(courier);
    return status;
}
