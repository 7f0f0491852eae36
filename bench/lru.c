#include "lru.h"

#include "base/units.h"

#include <errno.h>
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

int lru_replay(const struct trial *trial, uint64_t capacity, uint64_t *misses)
{
    const struct route *route = &trial->plan.route;
    uint32_t threads = route->threads;
    struct lru lru = {.ring = calloc(route->pages + 1, sizeof *lru.ring),
                      .anchor = (uint32_t)route->pages,
                      .room = capacity};
    if (!lru.ring)
        return -ENOMEM;
    lru.ring[lru.anchor] = (struct neighbours){lru.anchor, lru.anchor};
    /* The worker fills its heap from the first page to the last. */
    for (uint32_t page = 0; page < route->pages; page++) {
        lru.ring[page].older = ABSENT;
        touch(&lru, page);
    }

    struct walk walks[MAX_WORKER_THREADS];
    uint64_t warm_up[MAX_WORKER_THREADS];
    uint64_t timed[MAX_WORKER_THREADS];
    for (uint32_t i = 0; i < threads; i++) {
        walk_start(&walks[i], route, i);
        warm_up[i] = trial->threads[i].warm_up_accesses;
        timed[i] = trial->threads[i].timed_accesses;
    }
    replay_part(&lru, walks, warm_up, threads);
    *misses = replay_part(&lru, walks, timed, threads);
    free(lru.ring);
    return 0;
}
