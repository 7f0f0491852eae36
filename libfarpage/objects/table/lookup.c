#include "objects/table/lookup.h"

#include "base/clock.h"
#include "net/session/link.h"
#include "objects/table/remote_lookup.h"

enum farpage_hash_way last_way(const struct farpage_heap *heap)
{
    uint32_t servers = store_server_count(heap->store);
    for (uint32_t i = 0; i < servers; i++)
        if (link_transport(store_server(heap->store, i)) != TRANSPORT_RDMA)
            return FARPAGE_HASH_HYBRID;
    return servers > 0 ? FARPAGE_HASH_FETCHING : FARPAGE_HASH_ONE_SIDED;
}

/* The verdict stays open after wrong bytes, and when another name has the same fingerprint. */
static void judge(EVP_CIPHER_CTX *cipher, struct lookup *lookup)
{
    const struct leaf_excerpt *excerpt = &lookup->excerpt;
    if (excerpt->span.offset == 0 && excerpt->span.length == sizeof excerpt->index) {
        if (leaf_index_find(&excerpt->index, lookup->hash.fingerprint).length == 0 &&
            leaf_vouches_for(cipher, lookup->leaf, &excerpt->index))
            lookup->verdict = VERDICT_ABSENT;
    } else if (leaf_open_record(cipher, lookup->leaf, excerpt->span, excerpt->bytes,
                                lookup->found.bytes) &&
               records_share_name(&lookup->found.record, &lookup->name.record)) {
        lookup->verdict = VERDICT_FOUND;
    }
}

static void by_calls(struct fetch_context *fetcher, enum farpage_hash_way way,
                     struct lookup *const *lookups, size_t count)
{
    struct heap_counters *counters = &fetcher->heap->counters;
    remote_look_up(fetcher, way == FARPAGE_HASH_FETCHING, lookups, count);
    for (size_t i = 0; i < count; i++) {
        judge(fetcher->cipher, lookups[i]);
        counters->bytes_fetched += lookups[i]->excerpt.span.length;
        counters->lookup_round_trips += lookups[i]->excerpt.span.length > 0;
        counters->lookups[way] += lookups[i]->verdict != VERDICT_OPEN;
    }
}

/* Reads the span of each open lookup that has one. */
static int read_spans(struct fetch_context *fetcher, struct lookup *const *lookups, size_t count,
                      struct error *error)
{
    struct fetch_request fetch_requests[LOOKUPS_AT_ONCE];
    size_t wanted = 0;
    for (size_t i = 0; i < count; i++) {
        struct leaf_excerpt *excerpt = &lookups[i]->excerpt;
        if (lookups[i]->verdict == VERDICT_OPEN && excerpt->span.length > 0)
            fetch_requests[wanted++] = (struct fetch_request){
                lookups[i]->leaf.slot, excerpt->span.offset, excerpt->span.length, excerpt->bytes};
    }
    fetcher->heap->counters.lookup_round_trips += wanted;
    int status = fetch_context_read(fetcher, FETCH_EXCERPTS, fetch_requests, wanted, error);
    for (size_t i = 0; status == 0 && i < count; i++)
        if (lookups[i]->verdict == VERDICT_OPEN)
            judge(fetcher->cipher, lookups[i]);
    return status;
}

static int by_reads(struct fetch_context *fetcher, struct lookup *const *lookups, size_t count,
                    struct error *error)
{
    uint64_t open = 0;
    for (size_t i = 0; i < count; i++) {
        lookups[i]->excerpt.span = (struct leaf_span){0, sizeof(struct leaf_index)};
        open += lookups[i]->verdict == VERDICT_OPEN;
    }
    if (open == 0)
        return 0;
    fetcher->heap->counters.lookups[FARPAGE_HASH_ONE_SIDED] += open;
    int status = read_spans(fetcher, lookups, count, error);
    for (size_t i = 0; status == 0 && i < count; i++) {
        struct leaf_excerpt *excerpt = &lookups[i]->excerpt;
        if (lookups[i]->verdict == VERDICT_OPEN)
            excerpt->span = leaf_index_find(&excerpt->index, lookups[i]->hash.fingerprint);
        if (excerpt->span.length > sizeof excerpt->bytes)
            excerpt->span.length = 0;
    }
    return status < 0 ? status : read_spans(fetcher, lookups, count, error);
}

/* The store checks the page, and rebuilds it if it is wrong. */
static int by_whole_leaf(struct fetch_context *fetcher, struct lookup *lookup, struct error *error)
{
    uint8_t records[PAGE_BYTES];
    fetcher->heap->counters.lookup_round_trips++;
    int bytes = leaf_read(fetcher, lookup->leaf, records, error);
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
    struct fetch_context *fetcher;
    int status = fetch_context_borrow(table->heap, &fetcher, error);
    if (status < 0)
        return status;
    for (size_t i = 0; i < count; i++) {
        lookups[i]->verdict = VERDICT_OPEN;
        lookups[i]->excerpt.span = (struct leaf_span){0};
    }

    enum farpage_hash_way last = last_way(table->heap);
    enum farpage_hash_way way = table->way ? table->way : way_choose(&fetcher->chooser, last);
    uint64_t start = clock_now();
    status = fetch_context_prepare(fetcher, error);
    if (status == 0 && way != FARPAGE_HASH_ONE_SIDED)
        by_calls(fetcher, way, lookups, count);
    if (status == 0)
        status = by_reads(fetcher, lookups, count, error);
    for (size_t i = 0; status == 0 && i < count; i++)
        if (lookups[i]->verdict == VERDICT_OPEN)
            status = by_whole_leaf(fetcher, lookups[i], error);
    if (table->way == FARPAGE_HASH_AUTO)
        way_note(&fetcher->chooser, last, (clock_now() - start) / max_u64(count, 1));
    fetch_context_return(fetcher);
    return status;
}
