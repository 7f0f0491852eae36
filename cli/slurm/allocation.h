#pragma once

/* What Slurm has given the job that this process runs in. */

#include "settings/address.h"

struct node {
    char name[HOST_BYTES];
    char address[HOST_BYTES]; /* Its NodeAddr, which may be a name. */
    uint64_t memory;          /* The job's share. 0 where Slurm does not hand out memory. */
};

struct allocation {
    const char *job_id;
    struct node nodes[MAX_SERVERS + 1];
    size_t count;
    uint64_t own_memory; /* The job's share of this machine, or 0. */
};

/* The rest is for what farpage does not count, and for the command's other steps. */
static inline uint64_t safe_part_of(uint64_t memory)
{
    return memory / 4 * 3;
}

/* Lists the nodes other than this one: at least one, and MAX_SERVERS at most. */
int allocation_survey(struct allocation *allocation, struct error *error);
