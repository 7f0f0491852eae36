#pragma once

/* The one thread that takes the bells of all RDMA call connections. It lasts as the process does.
 */

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <sys/queue.h>

/* A completion queue for it to watch. The functions run on its thread, and must not block. */
struct door {
    struct ibv_comp_channel *notifications; /* Its descriptor never blocks. */
    struct ibv_cq *completions;             /* A notification has been requested. */
    /* A failure of the queue itself comes as a failed completion. */
    void (*take)(struct door *door, const struct ibv_wc *completion);
    void (*dismissed)(struct door *door);

    /* The porter's, zero at first. */
    uint64_t rung_at;
    bool is_polled;
    LIST_ENTRY(door) polled;
    SLIST_ENTRY(door) leaving;
};

/* For one thread only. It does nothing once it has succeeded. */
bool porter_start(void);

bool porter_watch(struct door *door);

/* Once for a door, watched or not, from any thread. `dismissed` is the porter's last use of it. */
void porter_dismiss(struct door *door);
