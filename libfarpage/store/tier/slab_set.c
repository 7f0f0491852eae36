#include "store/tier/slab_set.h"

#include <stdlib.h>

void slab_set_init(struct slab_set *slabs, uint32_t chunk_bytes)
{
    *slabs = (struct slab_set){.chunk_bytes = chunk_bytes};
    TAILQ_INIT(&slabs->with_room);
    TAILQ_INIT(&slabs->filled);
    TAILQ_INIT(&slabs->emptying);
    TAILQ_INIT(&slabs->voided);
}

static bool is_empty(const struct borrowed_slab *borrowed)
{
    return borrowed->free_count == borrowed->chunk_count;
}

static uint64_t size_of(const struct slab_set *slabs, const struct borrowed_slab *borrowed)
{
    return (uint64_t)borrowed->chunk_count * slabs->chunk_bytes;
}

static void mark_free(struct borrowed_slab *borrowed, uint32_t chunk)
{
    borrowed->free_chunks[chunk / 64] |= bit(chunk % 64);
    borrowed->free_count++;
}

void slab_set_add(struct slab_set *slabs, struct borrowed_slab *borrowed, uint64_t slab_bytes)
{
    borrowed->chunk_count = (uint32_t)(slab_bytes / slabs->chunk_bytes);
    for (uint32_t chunk = 0; chunk < borrowed->chunk_count; chunk++)
        mark_free(borrowed, chunk);
    TAILQ_INSERT_TAIL(&slabs->with_room, borrowed, link);
    slabs->free_bytes += size_of(slabs, borrowed);
}

struct borrowed_slab *slab_set_take(struct slab_set *slabs, uint32_t *offset)
{
    struct borrowed_slab *borrowed = TAILQ_FIRST(&slabs->with_room);
    uint32_t word = 0;
    while (borrowed->free_chunks[word] == 0)
        word++;
    uint32_t chunk = 64 * word + (uint32_t)__builtin_ctzll(borrowed->free_chunks[word]);
    borrowed->free_chunks[word] &= ~bit(chunk % 64);
    if (--borrowed->free_count == 0) {
        TAILQ_REMOVE(&slabs->with_room, borrowed, link);
        TAILQ_INSERT_TAIL(&slabs->filled, borrowed, link);
    }
    slabs->free_bytes -= slabs->chunk_bytes;
    slabs->used_bytes += slabs->chunk_bytes;
    *offset = chunk * slabs->chunk_bytes;
    return borrowed;
}

static void reopen(struct slab_set *slabs, struct borrowed_slab *borrowed)
{
    borrowed->is_emptying = false;
    TAILQ_REMOVE(&slabs->emptying, borrowed, link);
    if (is_empty(borrowed))
        TAILQ_INSERT_TAIL(&slabs->with_room, borrowed, link);
    else
        TAILQ_INSERT_HEAD(&slabs->with_room, borrowed, link);
    slabs->free_bytes += (uint64_t)borrowed->free_count * slabs->chunk_bytes;
}

void slab_set_give(struct slab_set *slabs, struct borrowed_slab *borrowed, uint32_t offset)
{
    mark_free(borrowed, offset / slabs->chunk_bytes);
    if (borrowed->is_void) {
        if (is_empty(borrowed)) {
            TAILQ_REMOVE(&slabs->voided, borrowed, link);
            free(borrowed);
        }
        return;
    }
    slabs->used_bytes -= slabs->chunk_bytes;
    if (borrowed->is_emptying) {
        if (is_empty(borrowed))
            reopen(slabs, borrowed);
        return;
    }
    if (borrowed->free_count == 1) {
        TAILQ_REMOVE(&slabs->filled, borrowed, link);
        TAILQ_INSERT_HEAD(&slabs->with_room, borrowed, link);
    }
    if (is_empty(borrowed)) {
        TAILQ_REMOVE(&slabs->with_room, borrowed, link);
        TAILQ_INSERT_TAIL(&slabs->with_room, borrowed, link);
    }
    slabs->free_bytes += slabs->chunk_bytes;
}

struct borrowed_slab *slab_set_surplus(const struct slab_set *slabs, uint64_t keep)
{
    struct borrowed_slab *last = TAILQ_LAST(&slabs->with_room, borrowed_slab_list);
    return last && is_empty(last) && slabs->free_bytes >= keep + size_of(slabs, last) ? last : NULL;
}

void slab_set_remove(struct slab_set *slabs, struct borrowed_slab *borrowed)
{
    TAILQ_REMOVE(&slabs->with_room, borrowed, link);
    slabs->free_bytes -= size_of(slabs, borrowed);
}

/* A slab that is over three quarters full stays, so each move of a page frees a third as much. */
uint64_t slab_set_empty_sparsest(struct slab_set *slabs, uint64_t count)
{
    uint64_t chosen = 0;
    for (uint32_t eighths = 1; eighths <= 6; eighths++) {
        for (struct borrowed_slab *borrowed = TAILQ_FIRST(&slabs->with_room), *next;
             borrowed && !is_empty(borrowed) && chosen < count; borrowed = next) {
            next = TAILQ_NEXT(borrowed, link);
            if (8 * (borrowed->chunk_count - borrowed->free_count) >
                eighths * borrowed->chunk_count)
                continue;
            borrowed->is_emptying = true;
            TAILQ_REMOVE(&slabs->with_room, borrowed, link);
            TAILQ_INSERT_TAIL(&slabs->emptying, borrowed, link);
            slabs->free_bytes -= (uint64_t)borrowed->free_count * slabs->chunk_bytes;
            chosen++;
        }
    }
    return chosen;
}

void slab_set_reopen(struct slab_set *slabs)
{
    while (!TAILQ_EMPTY(&slabs->emptying))
        reopen(slabs, TAILQ_FIRST(&slabs->emptying));
}

void slab_set_void(struct slab_set *slabs)
{
    slab_set_reopen(slabs);
    TAILQ_CONCAT(&slabs->with_room, &slabs->filled, link);
    for (struct borrowed_slab *borrowed = TAILQ_FIRST(&slabs->with_room), *next; borrowed;
         borrowed = next) {
        next = TAILQ_NEXT(borrowed, link);
        borrowed->is_void = true;
        if (is_empty(borrowed))
            free(borrowed);
        else
            TAILQ_INSERT_TAIL(&slabs->voided, borrowed, link);
    }
    TAILQ_INIT(&slabs->with_room);
    slabs->free_bytes = slabs->used_bytes = 0;
}
