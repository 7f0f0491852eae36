#include "store/tier/slab_set.h"

#include <stdlib.h>

void holdings_init(struct holdings *holdings, uint32_t chunk_bytes)
{
    *holdings = (struct holdings){.chunk_bytes = chunk_bytes};
    TAILQ_INIT(&holdings->with_room);
    TAILQ_INIT(&holdings->filled);
    TAILQ_INIT(&holdings->emptying);
    TAILQ_INIT(&holdings->voided);
}

static bool is_empty(const struct lease *lease)
{
    return lease->free_count == lease->chunk_count;
}

static uint64_t size_of(const struct holdings *holdings, const struct lease *lease)
{
    return (uint64_t)lease->chunk_count * holdings->chunk_bytes;
}

static void mark_free(struct lease *lease, uint32_t chunk)
{
    lease->free_chunks[chunk / 64] |= bit(chunk % 64);
    lease->free_count++;
}

void holdings_add(struct holdings *holdings, struct lease *lease, uint64_t slab_bytes)
{
    lease->chunk_count = (uint32_t)(slab_bytes / holdings->chunk_bytes);
    for (uint32_t chunk = 0; chunk < lease->chunk_count; chunk++)
        mark_free(lease, chunk);
    TAILQ_INSERT_TAIL(&holdings->with_room, lease, link);
    holdings->free_bytes += size_of(holdings, lease);
}

struct lease *holdings_take(struct holdings *holdings, uint32_t *offset)
{
    struct lease *lease = TAILQ_FIRST(&holdings->with_room);
    uint32_t word = 0;
    while (lease->free_chunks[word] == 0)
        word++;
    uint32_t chunk = 64 * word + (uint32_t)__builtin_ctzll(lease->free_chunks[word]);
    lease->free_chunks[word] &= ~bit(chunk % 64);
    if (--lease->free_count == 0) {
        TAILQ_REMOVE(&holdings->with_room, lease, link);
        TAILQ_INSERT_TAIL(&holdings->filled, lease, link);
    }
    holdings->free_bytes -= holdings->chunk_bytes;
    holdings->used_bytes += holdings->chunk_bytes;
    *offset = chunk * holdings->chunk_bytes;
    return lease;
}

static void reopen(struct holdings *holdings, struct lease *lease)
{
    lease->is_emptying = false;
    TAILQ_REMOVE(&holdings->emptying, lease, link);
    if (is_empty(lease))
        TAILQ_INSERT_TAIL(&holdings->with_room, lease, link);
    else
        TAILQ_INSERT_HEAD(&holdings->with_room, lease, link);
    holdings->free_bytes += (uint64_t)lease->free_count * holdings->chunk_bytes;
}

void holdings_give(struct holdings *holdings, struct lease *lease, uint32_t offset)
{
    mark_free(lease, offset / holdings->chunk_bytes);
    if (lease->is_void) {
        if (is_empty(lease)) {
            TAILQ_REMOVE(&holdings->voided, lease, link);
            free(lease);
        }
        return;
    }
    holdings->used_bytes -= holdings->chunk_bytes;
    if (lease->is_emptying) {
        if (is_empty(lease))
            reopen(holdings, lease);
        return;
    }
    if (lease->free_count == 1) {
        TAILQ_REMOVE(&holdings->filled, lease, link);
        TAILQ_INSERT_HEAD(&holdings->with_room, lease, link);
    }
    if (is_empty(lease)) {
        TAILQ_REMOVE(&holdings->with_room, lease, link);
        TAILQ_INSERT_TAIL(&holdings->with_room, lease, link);
    }
    holdings->free_bytes += holdings->chunk_bytes;
}

struct lease *holdings_surplus(const struct holdings *holdings, uint64_t keep)
{
    struct lease *last = TAILQ_LAST(&holdings->with_room, lease_list);
    return last && is_empty(last) && holdings->free_bytes >= keep + size_of(holdings, last) ? last
                                                                                            : NULL;
}

void holdings_remove(struct holdings *holdings, struct lease *lease)
{
    TAILQ_REMOVE(&holdings->with_room, lease, link);
    holdings->free_bytes -= size_of(holdings, lease);
}

/* A lease that is over three quarters full stays, so each move of a page frees a third as much. */
uint64_t holdings_empty_sparsest(struct holdings *holdings, uint64_t count)
{
    uint64_t chosen = 0;
    for (uint32_t eighths = 1; eighths <= 6; eighths++) {
        for (struct lease *lease = TAILQ_FIRST(&holdings->with_room), *next;
             lease && !is_empty(lease) && chosen < count; lease = next) {
            next = TAILQ_NEXT(lease, link);
            if (8 * (lease->chunk_count - lease->free_count) > eighths * lease->chunk_count)
                continue;
            lease->is_emptying = true;
            TAILQ_REMOVE(&holdings->with_room, lease, link);
            TAILQ_INSERT_TAIL(&holdings->emptying, lease, link);
            holdings->free_bytes -= (uint64_t)lease->free_count * holdings->chunk_bytes;
            chosen++;
        }
    }
    return chosen;
}

void holdings_reopen(struct holdings *holdings)
{
    while (!TAILQ_EMPTY(&holdings->emptying))
        reopen(holdings, TAILQ_FIRST(&holdings->emptying));
}

void holdings_void(struct holdings *holdings)
{
    holdings_reopen(holdings);
    TAILQ_CONCAT(&holdings->with_room, &holdings->filled, link);
    for (struct lease *lease = TAILQ_FIRST(&holdings->with_room), *next; lease; lease = next) {
        next = TAILQ_NEXT(lease, link);
        lease->is_void = true;
        if (is_empty(lease))
            free(lease);
        else
            TAILQ_INSERT_TAIL(&holdings->voided, lease, link);
    }
    TAILQ_INIT(&holdings->with_room);
    holdings->free_bytes = holdings->used_bytes = 0;
}
