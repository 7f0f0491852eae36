#pragma once

#include "base/units.h"

#include <stdatomic.h>
#include <stdbool.h>

/*
 * The pager's own memory for inactive pages. A frame never changes, so forks share it. Any thread
 * may take and release frames, without a lock.
 */
struct frames {
    uint8_t *memory;
    _Atomic uint32_t *references;
    uint32_t capacity;
    /* The free ones are a stack, so that those which are never needed are never touched. */
    _Atomic struct frame_stack {
        uint32_t top;
        uint32_t changes; /* Tells a frame that has left and come back from one that has stayed. */
    } free;
    _Atomic uint32_t *below;
    _Atomic uint32_t free_count; /* Never more than the stack holds. */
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
