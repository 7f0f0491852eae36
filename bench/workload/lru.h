#pragma once

#include "../policy/simulate.h"
#include "../access/trial.h"

/*
 * Replays a finished trial against an exact LRU of `capacity` pages, and counts the misses of its
 * timed part. Threads are taken to have advanced evenly, each at its own pace.
 */
uint64_t lru_replay(const struct trial *trial, uint64_t capacity);

uint64_t lru_count_misses(const struct trace *trace, uint64_t capacity);
