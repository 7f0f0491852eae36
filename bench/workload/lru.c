#include "lru.h"

#include "base/stop.h"

#include <stdlib.h>
#include <sys/queue.h>

struct lru_page {
    TAILQ_ENTRY(lru_page) link; /* Zeros while it is not held. */
};

struct lru {
    TAILQ_HEAD(, lru_page) held; /* The oldest first. */
    uint64_t room;
    struct lru_page pages[];
};

struct lru *lru_create(uint32_t pages, uint64_t capacity)
{
    struct lru *lru = must_have(calloc(1, sizeof *lru + pages * sizeof *lru->pages));
    TAILQ_INIT(&lru->held);
    lru->room = capacity;
    return lru;
}

bool lru_touch(struct lru *lru, uint32_t number)
{
    struct lru_page *page = &lru->pages[number];
    bool missed = !page->link.tqe_prev;
    if (missed && lru->room > 0) {
        lru->room--;
    } else {
        struct lru_page *leaving = missed ? TAILQ_FIRST(&lru->held) : page;
        TAILQ_REMOVE(&lru->held, leaving, link);
        *leaving = (struct lru_page){0};
    }
    TAILQ_INSERT_TAIL(&lru->held, page, link);
    return missed;
}
