#pragma once

#include "store/store.h"

/* Brings pages back, many at a time, with no allocation and no job-wide lock. One per thread. */
struct reader;

/* Pages that are asked for together and arrive together. */
struct fetch {
    uint32_t index; /* Below reader_fetch_count(), for the caller's own table of fetches. */
    uint32_t capacity;
    uint32_t count;
    slot_id *slots;
    struct fetch *next;
};

/* It has the settings' queue depth of one-page fetches, and a few of `window_pages`. */
int reader_open(struct store *store, uint32_t window_pages, struct reader **reader,
                struct error *error);
void reader_close(struct reader *reader);

uint32_t reader_fetch_count(const struct reader *reader);
uint64_t reader_footprint(const struct reader *reader);

/* An empty fetch with room for one page or for a window. NULL while all are in use. */
struct fetch *reader_acquire(struct reader *reader, bool window);

/* The caller has filled in `slots` and `count`. The fetch holds references of its own to them. */
void reader_start(struct reader *reader, struct fetch *fetch);

/* Chains the fetches that have arrived from `*arrived`. A failure is final. */
int reader_reap(struct reader *reader, struct fetch **arrived, struct error *error);

/*
 * Decodes and checks an arrived fetch. `*pages` holds them in a row, until the next call.
 * -EBADMSG: a page is not what was stored.
 */
int reader_decode(struct reader *reader, struct fetch *fetch, const uint8_t **pages,
                  struct error *error);

/* Gives back a fetch that has arrived or was never started. */
void reader_release(struct reader *reader, struct fetch *fetch);

/* Sleeps until reader_reap() has work, `descriptor` is readable, or `timeout_ms` is over. */
void reader_wait(struct reader *reader, int descriptor, int timeout_ms);
