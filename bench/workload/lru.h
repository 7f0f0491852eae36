#pragma once

#include <stdbool.h>
#include <stdint.h>

/* An exact LRU that holds `capacity` of the pages numbered below `pages`. The caller frees it. */
struct lru *lru_create(uint32_t pages, uint64_t capacity);

/* True for a miss. */
bool lru_touch(struct lru *lru, uint32_t number);
