#pragma once

#include "memory/slab_allocator.h"
#include "net/wire/pool_key.h"
#include "session/connection_limit.h"
#include "session/job_table.h"
#include "workers/workers.h"

/* What every thread of the server shares. */
struct server {
    struct slab_allocator allocator;
    struct job_table job_table;
    struct connection_limit connection_limit;
    const struct pool_key *key; /* NULL: anyone may connect. */
    uint64_t handshake_timeout;
    struct workers *workers;
    struct wire_welcome welcome; /* Without a session's part. Fixed before any is sent. */
    struct rdma_event_channel *rdma_events; /* NULL: only TCP is offered. */
    bool lists_rdma_addresses;
};
