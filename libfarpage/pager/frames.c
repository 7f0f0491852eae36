#include "pager/frames.h"

#include "pager/stop.h"

#include <assert.h>
#include <stdlib.h>

void frames_init(struct frames *frames, uint32_t capacity)
{
    frames->memory = must_have(aligned_alloc(PAGE_BYTES, capacity * PAGE_BYTES));
    frames->references = must_have(calloc(capacity, sizeof *frames->references));
    frames->free = must_have(calloc(capacity, sizeof *frames->free));
    frames->capacity = capacity;
    frames->free_count = capacity;
    for (uint32_t i = 0; i < capacity; i++)
        frames->free[i] = capacity - 1 - i;
    pthread_mutex_init(&frames->lock, NULL);
}

void frames_destroy(struct frames *frames)
{
    free(frames->free);
    free(frames->references);
    free(frames->memory);
}

bool frames_take(struct frames *frames, uint32_t count, uint32_t *taken)
{
    pthread_mutex_lock(&frames->lock);
    uint32_t left = frames->free_count;
    bool enough = left >= count;
    for (uint32_t i = 0; enough && i < count; i++) {
        taken[i] = frames->free[--left];
        atomic_store_explicit(&frames->references[taken[i]], 1, memory_order_relaxed);
    }
    frames->free_count = left;
    pthread_mutex_unlock(&frames->lock);
    return enough;
}

void frames_retain(struct frames *frames, uint32_t frame)
{
    frames->references[frame]++;
}

void frames_release(struct frames *frames, uint32_t frame)
{
    uint32_t before = frames->references[frame]--;
    assert(before > 0);
    if (before > 1)
        return;
    pthread_mutex_lock(&frames->lock);
    frames->free[frames->free_count++] = frame;
    pthread_mutex_unlock(&frames->lock);
}
