#pragma once

#include "base/log.h"
#include "settings/address.h"
#include "workers/workers.h"

#include <stdbool.h>

struct options {
    struct address listen;
    uint64_t capacity;          /* 0: a share of the free memory. */
    uint64_t quota;             /* 0: none. */
    uint64_t registered_memory; /* 0: as much as may be locked. */
    int rdma_traffic_class;
    uint32_t workers;
    enum queueing queueing;
    bool has_metrics;
    struct address metrics_listen;
    uint64_t grace;
    uint64_t drain_timeout;
    int numa_node;
    uint32_t max_connections; /* 0: the default. */
    uint64_t handshake_timeout;
    const char *key_file; /* NULL: none. */
    bool no_auth;
    bool captive;
    enum log_level log;
    bool help; /* It has been printed, and no other field counts. */
    bool version;
};

/* Reads the FARPAGE_MEMSERVER_* variables, then the flags, which win. */
int options_load(struct options *options, int argc, char **argv, struct error *error);

void options_warn_of_unknown_variables(void);

int metrics_parse_address(const char *text, struct address *address, struct error *error);
