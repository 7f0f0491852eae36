#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* The numbers that only the metrics read. */
struct counters {
    _Atomic uint64_t connections; /* Open now, over TCP and RDMA. */
    _Atomic uint64_t refused_connections;
    _Atomic uint64_t refused_borrows;
    _Atomic uint64_t calls;
    _Atomic uint64_t rdma_sends;
    _Atomic uint64_t rdma_receives;
    _Atomic uint64_t registered_bytes; /* Now. */
    _Atomic uint64_t handle_hits;      /* As jobs report them. */
    _Atomic uint64_t handle_misses;
    _Atomic uint64_t handle_recalls;
};

extern struct counters counters;
