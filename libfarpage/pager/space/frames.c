#include "pager/space/frames.h"

#include "base/stop.h"

#include <assert.h>
#include <stdlib.h>

void frames_init(struct frames *frames, uint32_t capacity)
{
    frames->memory = must_have(aligned_alloc(PAGE_BYTES, capacity * PAGE_BYTES));
    frames->references = must_have(calloc(capacity, sizeof *frames->references));
    frames->below = must_have(calloc(capacity, sizeof *frames->below));
    frames->capacity = capacity;
    frames->free_count = capacity;
    for (uint32_t i = 0; i < capacity; i++)
        atomic_init(&frames->below[i], i + 1);
}

void frames_destroy(struct frames *frames)
{
    free(frames->below);
    free(frames->references);
    free(frames->memory);
}

static uint32_t pop(struct frames *frames)
{
    struct frame_stack seen = frames->free;
    while (!atomic_compare_exchange_weak(
        &frames->free, &seen, ((struct frame_stack){frames->below[seen.top], seen.changes + 1})))
        ;
    return seen.top;
}

bool frames_take(struct frames *frames, uint32_t count, uint32_t *taken)
{
    uint32_t left = frames->free_count;
    while (left >= count && !atomic_compare_exchange_weak(&frames->free_count, &left, left - count))
        ;
    for (uint32_t i = 0; left >= count && i < count; i++) {
        taken[i] = pop(frames);
        atomic_store_explicit(&frames->references[taken[i]], 1, memory_order_relaxed);
    }
    return left >= count;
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
    struct frame_stack seen = frames->free;
    do /* The exchange publishes this to pop(). */
        atomic_store_explicit(&frames->below[frame], seen.top, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&frames->free, &seen,
                                         ((struct frame_stack){frame, seen.changes + 1})));
    frames->free_count++;
}
