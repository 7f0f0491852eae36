#include "lru.h"

#include "base/stop.h"

#include <stdlib.h>

#define ABSENT UINT32_MAX

struct neighbours {
    uint32_t older; /* ABSENT for a page that is not held. */
    uint32_t newer;
};

struct lru lru_create(uint32_t pages, uint64_t capacity)
{
    struct lru lru = {must_have(calloc(pages + UINT64_C(1), sizeof *lru.ring)), pages, capacity};
    for (uint32_t page = 0; page < pages; page++)
        lru.ring[page].older = ABSENT;
    lru.ring[lru.anchor] = (struct neighbours){lru.anchor, lru.anchor};
    return lru;
}

void lru_destroy(struct lru *lru)
{
    free(lru->ring);
}

static void take_out(struct lru *lru, uint32_t page)
{
    struct neighbours around = lru->ring[page];
    lru->ring[around.older].newer = around.newer;
    lru->ring[around.newer].older = around.older;
    lru->ring[page].older = ABSENT;
}

bool lru_touch(struct lru *lru, uint32_t page)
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
