#pragma once

#include "base/address.h"
#include "base/error.h"
#include "base/log.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define MIN_LOCAL_MEMORY (UINT64_C(16) << 20)

enum {
    ANY_NUMA_NODE = -1,
    MAX_FAULT_THREADS = 64,
    MAX_PREFETCH_PAGES = 256,
    MAX_QUEUE_DEPTH = 1024,
};

enum compression {
    COMPRESS_AUTO,
    COMPRESS_ON,
    COMPRESS_OFF,
};

/* A job's settings. Each is a FARPAGE_* variable and a flag of `farpage run`. */
struct settings {
    uint64_t local_memory;       /* 0: a safe share of what is free. */
    struct address_list servers; /* None: the embedded store. */
    uint64_t max_far_memory;     /* 0: what the store can hold. */
    int store_numa_node;
    enum compression compress;
    bool prefetch;
    uint32_t prefetch_pages;
    uint32_t queue_depth;
    uint32_t fault_threads;
    uint64_t server_timeout;
    char stats[PATH_MAX]; /* Absolute, or empty for none. */
    enum log_level log;
};

/* Reads the FARPAGE_* variables, and warns of unknown ones unless the log level is `quiet`. */
int settings_load(struct settings *settings, struct error *error);
