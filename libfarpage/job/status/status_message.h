#pragma once

/*
 * What a pager tells `farpage top`. It listens on an abstract SOCK_SEQPACKET socket, whose name is
 * JOB_STATUS_PREFIX, the id of the job's first process, a dash and 16 random hexadecimal digits. To
 * a caller who may watch, it sends one `struct job_status` and hangs up. It never reads.
 */

#include "base/footprint.h"
#include "job/state/command_line.h"
#include "pager/space/counters.h"
#include "store/store.h"

#define JOB_STATUS_PREFIX "farpage-top-"

/* Changes whenever the meaning or the layout of the structures below does. */
enum {
    JOB_STATUS_VERSION = 3
};

struct server_job_status {
    char address[ADDRESS_TEXT_BYTES];
    uint32_t transport; /* enum transport */
    uint32_t health;    /* enum server_health */
};

/* Counts run from the job's start. */
struct job_status {
    uint32_t version;
    uint32_t server_count;
    uint64_t age; /* In nanoseconds. */
    uint64_t local_bytes;
    uint64_t budget_bytes;
    uint64_t far_bytes;
    uint64_t tier_bytes[TIERS];
    uint64_t pages_written;
    struct footprint footprint;
    struct code redundancy;
    uint32_t is_degraded;
    uint32_t is_embedded;
    struct counters counters;
    char command[COMMAND_BYTES];
    char spill_dir[COMMAND_BYTES]; /* Empty: the job has no disk. */
    struct server_job_status servers[MAX_SERVERS];
};

static inline bool job_status_may_watch(uid_t watcher, uid_t owner)
{
    return watcher == owner || watcher == 0;
}
