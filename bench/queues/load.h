#pragma once

#include "../results/latency.h"
#include "settings/address.h"

enum {
    MAX_LOAD_CONNECTIONS = 64,
    REQUESTS_PER_SLOW_ONE = 100,
};

/* Poisson arrivals that do not wait for replies. One request in a hundred is slow. */
struct load {
    uint64_t rate; /* A second, over all connections. */
    uint64_t slow_time;
    uint64_t connections;
    uint64_t duration;
    uint64_t seed;
};

/* Latencies run from when a request was due, however late it could be sent. */
struct load_outcome {
    struct latencies quick;
    struct latencies all;
    double per_second;
};

/* `outcome` must be zeroed. */
int load_run(const struct load *load, const struct address *server, struct load_outcome *outcome,
             struct error *error);
