#include "lru.h"

#include "base/stop.h"
#include "base/units.h"

#include <stdlib.h>

#define ABSENT UINT32_MAX

struct neighbours {
    uint32_t older; /* ABSENT for a page that is not held. */
    uint32_t newer;
};

/* A ring through `anchor`, whose older neighbour is the newest page and newer one the oldest. */
struct lru {
    struct neighbours *ring;
    uint32_t anchor;
    uint64_t room;
};

static struct lru empty_lru(uint32_t pages, uint64_t capacity)
{
    struct lru lru = {must_have(calloc(pages + UINT64_C(1), sizeof *lru.ring)), pages, capacity};
    for (uint32_t page = 0; page < pages; page++)
        lru.ring[page].older = ABSENT;
    lru.ring[lru.anchor] = (struct neighbours){lru.anchor, lru.anchor};
    return lru;
}

static void take_out(struct lru *lru, uint32_t page)
{
    struct neighbours around = lru->ring[page];
    lru->ring[around.older].newer = around.newer;
    lru->ring[around.newer].older = around.older;
    lru->ring[page].older = ABSENT;
}

/* True for a miss. */
static bool touch(struct lru *lru, uint32_t page)
{
    bool missed = lru->ring[page].older == ABSENT;
    if (!missed)
        take_out(lru, page);
    else if (lru->room > 0)
        lru->room--;
    else
        take_out(lru, lru->ring[lru->anchor].newer);
    uint32_t newest = lru->ring[lru->anchor].older;
    lru->ring[page] = (struct neighbours){.older = newest, .newer = lru->anchor};
    lru->ring[newest].newer = page;
    lru->ring[lru->anchor].older = page;
    return missed;
}

static uint64_t replay_part(struct lru *lru, struct walk *walks, const uint64_t *accesses,
                            uint32_t threads)
{
    uint64_t rounds = 0;
    for (uint32_t i = 0; i < threads; i++)
        rounds = max_u64(rounds, accesses[i]);
    uint64_t misses = 0;
    uint64_t credit[MAX_WORKER_THREADS] = {0};
    for (uint64_t round = 0; round < rounds; round++) {
        for (uint32_t i = 0; i < threads; i++) {
            credit[i] += accesses[i];
            if (credit[i] >= rounds) {
                credit[i] -= rounds;
                misses += touch(lru, (uint32_t)walk_next(&walks[i]));
            }
        }
    }
    return misses;
}

uint64_t lru_replay(const struct trial *trial, uint64_t capacity)
{
    const struct route *route = &trial->plan.route;
    uint32_t threads = route->threads;
    struct lru lru = empty_lru((uint32_t)route->pages, capacity);
    /* The worker fills its heap from the first page to the last. */
    for (uint32_t page = 0; page < route->pages; page++)
        touch(&lru, page);

    struct walk walks[MAX_WORKER_THREADS];
    uint64_t warm_up[MAX_WORKER_THREADS];
    uint64_t timed[MAX_WORKER_THREADS];
    for (uint32_t i = 0; i < threads; i++) {
        walk_start(&walks[i], route, i);
        warm_up[i] = trial->threads[i].warm_up_accesses;
        timed[i] = trial->threads[i].timed_accesses;
    }
    replay_part(&lru, walks, warm_up, threads);
    uint64_t misses = replay_part(&lru, walks, timed, threads);
    free(lru.ring);
    return misses;
}

uint64_t lru_count_misses(const struct trace *trace, uint64_t capacity)
{
    struct lru lru = empty_lru(trace->pages, capacity);
    uint64_t misses = 0;
    for (size_t i = 0; i < trace->count; i++)
        misses += touch(&lru, trace->touches[i]) && i >= trace->warm_up;
    free(lru.ring);
    return misses;
}
