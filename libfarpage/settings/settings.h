#pragma once

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "settings/address.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define MIN_LOCAL_MEMORY (16 * MIB)
#define MIN_SERVER_TIMEOUT (100 * MILLISECOND)

enum {
    ANY_NUMA_NODE = -1,
    NO_TRAFFIC_CLASS = -1,
    MAX_NUMA_NODE = 1023,
    MAX_FAULT_THREADS = 64,
    MAX_PREFETCH_PAGES = 256,
    MAX_QUEUE_DEPTH = 1024,
    MAX_DATA_CHUNKS = 16,
    MAX_PARITY_CHUNKS = 8,
    MAX_JOB_NAME_BYTES = 127,
};

enum compression {
    COMPRESS_AUTO,
    COMPRESS_ON,
    COMPRESS_OFF,
};

/* A stripe of `data` chunks survives the loss of `parity` more. No redundancy is 1+0. */
struct code {
    uint32_t data;
    uint32_t parity;
};

enum coder_choice {
    CODER_AUTO,
    CODER_CPU,
    CODER_CUDA,
};

enum spill_choice {
    SPILL_NONE,
    SPILL_DEFAULT,
    SPILL_NAMED,
};

/* A job's settings. Each is a FARPAGE_* variable and a flag of `farpage run`. */
struct settings {
    uint64_t local_memory;       /* 0: a safe share of what is free. */
    struct address_list servers; /* None: only the local tier. */
    uint64_t max_far_memory;     /* 0: what the store can hold. */
    int store_numa_node;
    enum spill_choice spill;
    char spill_dir[PATH_MAX]; /* Absolute. By default it is TMPDIR, or empty. */
    uint64_t max_spill;       /* 0: half of what is free. */
    struct code redundancy;
    enum coder_choice coder;
    char job_name[MAX_JOB_NAME_BYTES + 1]; /* Empty: that of the program. */
    char key_file[PATH_MAX];               /* Absolute, or empty for none. */
    bool encrypt;
    enum compression compress;
    bool prefetch;
    uint32_t prefetch_pages; /* 0: it follows the budget. */
    uint32_t queue_depth;
    uint32_t fault_threads;
    uint64_t server_timeout;  /* For pages, or room, that may yet come. */
    uint64_t connect_timeout; /* For one answer, and for a port that refuses connections. */
    int rdma_traffic_class;
    bool keeps_limits;     /* No option: the process is the user's, so its resource limits stay. */
    bool channels_roam;    /* No option: readers pass from thread to thread. */
    bool waits_for_room;   /* No option: nobody could be told that the servers are full. */
    char stats[PATH_MAX];  /* Absolute, or empty for none. */
    char record[PATH_MAX]; /* The same. */
    enum log_level log;
};

/* Reads the FARPAGE_* variables. An empty one counts as unset. Logs nothing. */
int settings_load(struct settings *settings, struct error *error);

/* The same, but `assignments` win. They end with NULL, and are "flag=value" or "VARIABLE=value". */
int settings_load_with(struct settings *settings, const char *const *assignments,
                       struct error *error);

/* Those that this process may run on. */
uint32_t settings_count_cpus(void);
uint32_t settings_default_fault_threads(uint64_t cpus);

/* What was set, or the default for a budget of so many pages. */
uint32_t settings_prefetch_pages(const struct settings *settings, uint64_t budget);

/* Logs at LOG_WARN, so configure the log first. */
void settings_warn_of_unknown_variables(void);
