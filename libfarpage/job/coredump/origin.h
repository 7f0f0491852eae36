#pragma once

#include "job/coredump/core_file.h"
#include "pager/space/space.h"

#include <limits.h>

/* What decides where a process's core goes. /proc no longer tells once the dump is over. */
struct origin {
    uint64_t tag; /* The mailbox's `core_tag`. */
    /* Open only while the limit allows a core. The path serves if it is raised from outside. */
    int root;
    int directory;
    int agent_stat;
    char directory_path[PATH_MAX];
    uint64_t limit; /* RLIMIT_CORE, soft and hard. */
    uint64_t hard_limit;
};

/* It knows nothing until it is refreshed. */
struct origin origin_create(void);
void origin_close(struct origin *origin);

/* What cannot be found out stays as it was. */
void origin_refresh(struct origin *origin, const struct process *process);

/* False proves that no dump has begun. */
bool origin_is_dying(const struct origin *origin);

/* Opens the core that the kernel wrote of this very process, if it did. */
bool origin_find_core(const struct origin *origin, struct core_file *core, char path[PATH_MAX]);
