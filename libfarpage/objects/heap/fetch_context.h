#pragma once

#include "base/idle.h"
#include "objects/heap/way_chooser.h"
#include "store/encode/cipher.h"
#include "store/read/reader.h"

#include <pthread.h>

enum {
    MOST_COURIERS = 16,
    EXCERPTS_AT_ONCE = 32
};

/* All that a thread needs to fetch something itself, so that no miss is handed between threads. */
struct courier {
    struct farpage_heap *heap;
    struct reader *reader; /* NULL after a failure, until it is next needed. */
    struct cipher *cipher; /* With the key of the heap's records. */
    struct idle idle;
    struct way_chooser chooser;
    struct enquirer *enquirers[MAX_SERVERS][2]; /* The tables' own: TCP, and RDMA. */
    struct courier *next;
};

/* Threads borrow them, the most recently used first. */
struct couriers {
    pthread_mutex_t lock;
    pthread_cond_t returned;
    struct courier *idle;
    uint32_t count;
    uint8_t key[KEY_BYTES];
};

int couriers_init(struct couriers *couriers);
void couriers_destroy(struct couriers *couriers);

int courier_borrow(struct farpage_heap *heap, struct courier **courier, struct error *error);
void courier_return(struct courier *courier);

/* Replaces the reader if it has failed. The two below do so themselves. */
int courier_prepare(struct courier *courier, struct error *error);

/* Part of a stored page, and where it is wanted. The caller holds the slot. */
struct errand {
    slot_id slot;
    uint32_t offset;
    uint32_t length;
    uint8_t *to;
};

/* Fetches whole pages, which are checked and if need be rebuilt. It accepts NO_SLOT. */
int courier_read_pages(struct courier *courier, const struct errand *errands, size_t count,
                       struct error *error);

/* Fetches only the parts, of verbatim pages, and checks nothing. */
int courier_read_excerpts(struct courier *courier, const struct errand *errands, size_t count,
                          struct error *error);
