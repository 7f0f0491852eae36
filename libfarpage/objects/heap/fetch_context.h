#pragma once

#include "base/idle.h"
#include "base/mutex.h"
#include "objects/heap/way_chooser.h"
#include "store/encode/cipher.h"
#include "store/read/reader.h"

#include <pthread.h>

enum {
    MOST_FETCH_CONTEXTS = 16,
    EXCERPTS_AT_ONCE = 32
};

/* All that a thread needs to fetch something itself, so that no miss is handed between threads. */
struct fetch_context {
    struct farpage_heap *heap;
    struct reader *reader;  /* NULL after a failure, until it is next needed. */
    EVP_CIPHER_CTX *cipher; /* With the key of the heap's records. */
    struct idle idle;
    struct way_chooser chooser;
    struct lookup_connection
        *lookup_connections[MAX_SERVERS][2]; /* The tables' own: TCP, and RDMA. */
    struct fetch_context *next;
};

/* Threads borrow them, the most recently used first. */
struct fetch_contexts {
    struct mutex lock;
    pthread_cond_t returned;
    struct fetch_context *idle;
    uint32_t count;
    uint8_t key[KEY_BYTES];
};

int fetch_contexts_init(struct fetch_contexts *contexts);
void fetch_contexts_destroy(struct fetch_contexts *contexts);

int fetch_context_borrow(struct farpage_heap *heap, struct fetch_context **fetcher,
                         struct error *error);
void fetch_context_return(struct fetch_context *fetcher);

/* Replaces the reader if it has failed. A read does so itself. */
int fetch_context_prepare(struct fetch_context *fetcher, struct error *error);

/* Part of a stored page, and where it is wanted. The caller holds the slot. */
struct fetch_request {
    slot_id slot;
    uint32_t offset;
    uint32_t length;
    uint8_t *to;
};

enum fetch_unit {
    FETCH_PAGES,    /* Whole ones, which are checked and if need be rebuilt. NO_SLOT is accepted. */
    FETCH_EXCERPTS, /* Only the parts, of verbatim pages. Nothing is checked. */
};

int fetch_context_read(struct fetch_context *fetcher, enum fetch_unit unit,
                       const struct fetch_request *requests, size_t count, struct error *error);
