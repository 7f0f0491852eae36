#pragma once

/* What one process takes, from a walk of its page tables now and then, and its status between. */

#include "job/footprint/process_status.h"
#include "job/footprint/resident.h"

/* What the pager knows of a process. All zeros unless it is attached. */
struct charge {
    bool is_attached;
    bool is_stalled; /* Its agent does not answer. */
    uint64_t bytes;  /* Held against the budget. */
    uint64_t agent_area;
};

/* Bytes, as its part of what it shares. */
struct portion {
    uint64_t paged;
    uint64_t kinds[UNPAGED_KINDS];
};

/* The last walk, and how things stood then. All zeros before the first. */
struct walk {
    bool is_done;
    bool was_sharing;  /* So its part can change while its status does not. */
    bool was_changing; /* So it missed some of what the figures below count. */
    bool has_shim;
    struct portion portion;
    uint64_t shared_hugetlb;
    uint64_t anonymous;
    uint64_t uncharged;
    uint64_t shared;
};

struct member {
    pid_t pid;
    pid_t thread;      /* One that lives. The first need not. */
    bool is_fork;      /* It has not called exec, so it may share any of its pages. */
    bool is_confirmed; /* Since its last exec, it has been seen to belong to the job. */
    bool is_absent;    /* For this sample: its memory has gone, or is its parent's. */
    struct process_status status;
    struct charge charge;
    struct walk walk;
    struct portion portion; /* The latest estimate. */
};

/* Its shared memory without the mailbox, at least. */
uint64_t estimate_shared(const struct member *member);

/* By how much its unpaged memory has grown since the last walk. */
uint64_t estimate_growth(const struct member *member);

/* Whether a walk would tell more than its status, if it shared nothing. */
bool estimate_is_stale(const struct member *member);

/* `before` is the member as the walk began. `resident` is NULL if the process may not be read. */
void estimate_take_walk(struct member *member, const struct member *before,
                        const struct resident *resident, bool is_sharing);

struct portion estimate_portion(const struct member *member);
