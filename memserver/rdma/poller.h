#pragma once

/* The one thread that takes the doorbells of all RDMA call connections. It never ends. */

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <sys/queue.h>

/* A completion queue for it to watch. The functions run on its thread, and must not block. */
struct polled_queue {
    struct ibv_comp_channel *notifications; /* Its descriptor never blocks. */
    struct ibv_cq *completions;             /* A notification has been requested. */
    /* A failure of the queue itself comes as a failed completion. */
    void (*take)(struct polled_queue *polled_queue, const struct ibv_wc *completion);
    void (*dismissed)(struct polled_queue *polled_queue);

    /* The poller's, zero at first. */
    uint64_t last_request_at;
    bool is_polled;
    LIST_ENTRY(polled_queue) polled;
    SLIST_ENTRY(polled_queue) leaving;
};

/* For one thread only. It does nothing once it has succeeded. */
bool poller_start(void);

bool poller_watch(struct polled_queue *polled);

/* Once for each queue, watched or not, from any thread. `dismissed` is the poller's last use. */
void poller_dismiss(struct polled_queue *polled);
