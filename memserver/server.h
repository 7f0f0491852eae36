#pragma once

#include "stock.h"

#include <sys/queue.h>

/*
 * What every thread of the server shares.
 *
 * Lock order: sessions_lock, a session's lock, a queue pair's lock. The stock's is held alone.
 */
struct server {
    struct stock stock;
    struct wire_welcome welcome;      /* All but its status and token. Fixed before any is sent. */
    struct rdma_cm_id *rdma_listener; /* NULL: only TCP is offered. */
    pthread_mutex_t sessions_lock;
    LIST_HEAD(, session) sessions;
};
