#pragma once

#include "store/store.h"

/*
 * Brings pages back, many at a time. It allocates nothing, and takes a job-wide lock only when a
 * server fails or returns. One per thread.
 */
struct reader;

/* Pages that are asked for together and arrive together. */
struct fetch {
    uint32_t index; /* Below reader_fetch_count(), for the caller's own table of fetches. */
    uint32_t capacity;
    uint32_t count;
    slot_id *slots;
    bool is_urgent; /* A thread waits for it. A single page starts so, and a window does not. */
    /* Unless the length is 0, only this much is wanted, of a single verbatim page. */
    uint32_t excerpt_offset;
    uint32_t excerpt_length;
    struct fetch *next;
};

/* How many fetches it has: of one page, and of `window_pages`. */
struct reader_size {
    uint32_t singles;
    uint32_t windows;
    uint32_t window_pages; /* 1 if there are no windows. */
};

int reader_open(struct store *store, struct reader_size size, struct reader **reader,
                struct error *error);
void reader_close(struct reader *reader);

uint32_t reader_fetch_count(const struct reader *reader);
uint64_t reader_footprint(const struct reader *reader);

/* An empty fetch with room for one page or for a window. NULL while all are in use. */
struct fetch *reader_acquire(struct reader *reader, bool window);
/* For a caller with no fetch out: waits while reads that lost their race hold every window. */
int reader_await_window(struct reader *reader, struct fetch **fetch, struct error *error);

/* The caller has filled in `slots` and `count`. The fetch holds references of its own to them. */
void reader_start(struct reader *reader, struct fetch *fetch);

/* Chains the fetches that have arrived from `*arrived`. A failure is final. */
int reader_reap(struct reader *reader, struct fetch **arrived, struct error *error);

/*
 * Decodes and checks an arrived fetch. `*pages` holds them in a row, until the next call.
 * -EAGAIN: a page is wrong and is being rebuilt, so the fetch will arrive again. -EBADMSG: a page
 * is wrong for good.
 */
int reader_decode(struct reader *reader, struct fetch *fetch, const uint8_t **pages,
                  struct error *error);

/*
 * A page of an arrived fetch as it is stored, until the next call of this or of reader_decode().
 * NULL: it was rebuilt, and the read that lost the race has since brought wrong bytes.
 */
const uint8_t *reader_encoded(struct reader *reader, const struct fetch *fetch, uint32_t index);

/* The excerpt of an arrived fetch. Nothing has checked it, and it can change until the release. */
const uint8_t *reader_excerpt(struct reader *reader, const struct fetch *fetch);

struct remote_location {
    uint32_t server;
    uint32_t slab;
    uint32_t offset;
};

/*
 * Where a server had a verbatim page a moment ago. False if the page is on this machine, or its
 * server is slow or away.
 */
bool reader_locate(struct reader *reader, slot_id slot, struct remote_location *remote_location);

/* As of the last reader_reap(): some page can only come once a server is back. */
bool reader_is_stuck(const struct reader *reader);

bool reader_awaits_disk(const struct reader *reader);

/* For a fetch that has not arrived. It then never does. */
void reader_cancel(struct reader *reader, struct fetch *fetch);

/* Gives back a fetch that has arrived, was cancelled or was never started. */
void reader_release(struct reader *reader, struct fetch *fetch);

/* Sleeps until reader_reap() has work, `descriptor` is readable, or `timeout_ms` is over. */
void reader_wait(struct reader *reader, int descriptor, int timeout_ms);
