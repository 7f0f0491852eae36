#pragma once

#include "pager/policy/page_table.h"

enum {
    PREFETCH_STREAMS = 16,
    PREFETCH_HISTORY = 16
};

/*
 * Faults at a constant stride, in pages. A page that was brought in ahead raises no fault, so the
 * only news of a stream is a fault further along it.
 */
struct stream {
    int64_t first;
    int64_t last;      /* Its latest fault. */
    int64_t stride;    /* 0: there is no stream. */
    uint32_t issued;   /* Strides from `last` on that have been requested or filled. */
    uint32_t distance; /* How many it may have issued. */
    uint32_t pending;  /* Pages fetched within those issued. */
    uint32_t penalty;  /* Grows when the program steps over pages that the stream expects. */
    uint32_t passed;   /* The strides just before `last` that were used without a fault. */
    uint32_t steps;
    uint64_t seen_at;
    struct {
        uint64_t behind, ahead; /* In strides from `first`. */
        uint64_t at;            /* As `seen_at`. */
    } traced;                   /* How far a recording has taken it to go. */
};

/* Finds the streams in one process's faults. Zero-initialised, but for `table`. */
struct prefetcher {
    const struct page_table *table;
    struct stream streams[PREFETCH_STREAMS];
    int64_t history[PREFETCH_HISTORY]; /* Recent faults that belonged to no stream. */
    uint32_t history_count;
    uint64_t faults;
    uint64_t last_hit_at; /* In faults. */
    /* Of late: pages fetched ahead that were used, and that were left when their stream ended. */
    uint32_t used;
    uint32_t wasted;
};

/*
 * Returns the stream that a fault on page `number` belongs to, or NULL. Adds to `*used` the
 * fetched pages that the program has evidently passed. Reporting a fault twice changes nothing.
 */
struct stream *prefetch_observe(struct prefetcher *prefetcher, int64_t number, uint32_t window,
                                uint64_t *used);

/* How many strides to issue in one step, `most` at most. */
uint32_t stream_step(const struct stream *stream, uint32_t most);

/* That many, starting at page `*first`, or 0 if the stream is far enough ahead. */
uint32_t stream_due(const struct stream *stream, uint32_t window, int64_t *first);
void stream_advance(struct stream *stream, uint32_t strides, uint32_t fetched);
