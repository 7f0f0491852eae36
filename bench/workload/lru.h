#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A ring through `anchor`, whose older neighbour is the newest page and newer one the oldest. */
struct lru {
    struct neighbours *ring;
    uint32_t anchor;
    uint64_t room;
};

/* An exact LRU that holds `capacity` of the pages numbered below `pages`. */
struct lru lru_create(uint32_t pages, uint64_t capacity);
void lru_destroy(struct lru *lru);

/* True for a miss. */
bool lru_touch(struct lru *lru, uint32_t page);
