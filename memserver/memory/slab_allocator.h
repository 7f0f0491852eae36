#pragma once

#include "memory/handle_cache.h"
#include "memory/slab_arena.h"
#include "net/wire/wire.h"

#include <pthread.h>

/* The memory that the server may lend. `borrower` is a name for the log. */
struct stock {
    uint64_t capacity;
    uint64_t quota;              /* For each job. 0: none. */
    uint64_t registered_memory;  /* As asked for, or 0. */
    struct handle_cache handles; /* With a limit of 0, slabs are registered while they are lent. */
    struct shelf shelf;
    pthread_mutex_t lock;
    uint64_t lent;
    enum wire_health health;
    bool stopping;
};

int stock_init(struct stock *stock, uint64_t capacity);

/* A slab of zeros, every page of it present. */
enum wire_status stock_lend(struct stock *stock, const char *borrower, uint8_t **memory);
void stock_take_back(struct stock *stock, const char *borrower, uint8_t *memory);

/* A draining stock lends until it is first empty, and then no more. False: it already was. */
bool stock_drain(struct stock *stock, bool to_stop);
enum wire_status stock_cancel_drain(struct stock *stock);

/* All but the counts of jobs. */
struct wire_news stock_news(struct stock *stock);
