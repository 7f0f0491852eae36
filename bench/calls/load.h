#pragma once

#include "../results/latency.h"
#include "net/rpc/rpc.h"

enum {
    MAX_CALLERS = 64
};

/* Threads with a connection each, that start a call whenever one of theirs ends. */
struct calls_load {
    const struct peer *peer;
    enum reply_path path;
    uint64_t callers;
    uint64_t depth;
    uint64_t reply_bytes;
    uint64_t work;
    uint64_t duration;
};

struct calls_outcome {
    double calls_per_second;
    struct latencies latencies;
    struct rpc_counts verbs;
};

/* Every reply is checked. */
int calls_load_run(const struct calls_load *load, struct calls_outcome *outcome,
                   struct error *error);
