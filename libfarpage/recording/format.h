#pragma once

#include "recording/recording.h"

/* The bytes of a recording, for its writer and its reader, as in docs/internals/recordings.md. */

#define RECORDING_MAGIC "farpage recording "

enum block_kind {
    BLOCK_JOB = 1,
    BLOCK_SAMPLE,
    BLOCK_LATENCIES,
    BLOCK_EVENTS,
    BLOCK_TRACE_ENDS,
    BLOCK_END,
};

struct block_head {
    uint32_t kind_and_length; /* The kind is the top byte. */
    uint32_t complement;      /* Of that, so that a damaged length is not taken for a short file. */
    uint32_t checksum;        /* CRC-32 of the contents. */
};

enum {
    BLOCK_LENGTH_BITS = 24,
    MOST_NUMBER_BYTES = 10,
    MOST_EVENT_BYTES = 1 + 7 * MOST_NUMBER_BYTES,
    MOST_LATENCY_BUCKETS = 1024,
    MOST_SAMPLES = 16384,
    MOST_TOUCHES = 16 << 20, /* Once thinned. Any other event counts as one. */
    DEEPEST_LEVEL = 20,
    JOB_NUMBERS = (sizeof(struct recorded_job) - offsetof(struct recorded_job, started_at)) / 8,
    SAMPLE_NUMBERS = offsetof(struct sample, tier_bytes) / 8,
    LEAST_SAMPLE_NUMBERS = offsetof(struct sample, total_pages) / 8,
};

_Static_assert(TIER_SERVERS == 0 && TIER_DISK == 1 && TIER_MEMORY == 2,
               "recordings keep this order");

struct block_head block_head_for(enum block_kind kind, const uint8_t *contents, size_t length);

/* Writers make sure of the room. A reader that runs out, or meets nonsense, is `broken`. */
struct cursor {
    uint8_t *at;
    uint8_t *end;
    bool broken;
};

void put_number(struct cursor *cursor, uint64_t number);
uint64_t take_number(struct cursor *cursor);

/* A struct of uint64_t. Taking needs `least` numbers, and skips those after `count`. */
void put_numbers(struct cursor *cursor, const void *numbers, size_t count);
void take_numbers(struct cursor *cursor, void *numbers, size_t least, size_t count);

void put_text(struct cursor *cursor, const char *text);
void take_text(struct cursor *cursor, char text[RECORDED_TEXT_BYTES]);

/* Events are written as changes to the one before, which is all zeros at a block's start. */
void put_event(struct cursor *cursor, const struct event *before, const struct event *event);
struct event take_event(struct cursor *cursor, const struct event *before);

/* What the event counts for, against MOST_TOUCHES. */
static inline uint64_t event_weight(const struct event *event)
{
    return event->kind <= EVENT_PRESENT ? event->count : 1;
}
