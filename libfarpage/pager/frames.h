#pragma once

#include "base/units.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* The pager's own memory for inactive pages. A frame never changes, so forks share it. */
struct frames {
    uint8_t *memory;
    _Atomic uint32_t *references;
    uint32_t capacity;
    pthread_mutex_t lock;
    uint32_t *free; /* A stack, so that frames which are never needed are never touched. */
    _Atomic uint32_t free_count;
};

void frames_init(struct frames *frames, uint32_t capacity);
void frames_destroy(struct frames *frames);

/* Takes `count` frames, each with one reference, or none at all. */
bool frames_take(struct frames *frames, uint32_t count, uint32_t *taken);
void frames_retain(struct frames *frames, uint32_t frame);
void frames_release(struct frames *frames, uint32_t frame);

static inline uint8_t *frame_bytes(const struct frames *frames, uint32_t frame)
{
    return frames->memory + frame * PAGE_BYTES;
}
