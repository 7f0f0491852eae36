#include "contract/rlimits.h"

#include "base/units.h"
#include "contract/procfs.h"
#include "contract/raw.h"

#include <fcntl.h>
#include <stdlib.h>

enum {
    STATM_SIZE = 0,
    STATM_DATA = 5,
};

const struct limit_facts limit_facts[LIMIT_COUNT] = {
    [LIMIT_DESCRIPTORS] = {RLIMIT_NOFILE, "open files", "-n", 1, 12},
    [LIMIT_ADDRESSES] = {RLIMIT_AS, "address space", "-v", KIB, 32 * MIB},
    [LIMIT_DATA] = {RLIMIT_DATA, "data", "-d", KIB, 16 * MIB},
    [LIMIT_STACK] = {RLIMIT_STACK, "the stack", "-s", KIB, 20 * KIB},
    [LIMIT_TASKS] = {RLIMIT_NPROC, "processes", "-u", 1, 0},
};

struct rlimit limit_values(enum limit limit)
{
    struct rlimit values = {RLIM_INFINITY, RLIM_INFINITY};
    raw_syscall(SYS_prlimit64, 0, limit_facts[limit].resource, NULL, &values);
    return values;
}

void limit_set_soft(enum limit limit, uint64_t wanted)
{
    struct rlimit values = limit_values(limit);
    uint64_t before = values.rlim_cur;
    values.rlim_cur = min_u64(wanted, values.rlim_max);
    if (values.rlim_cur != before)
        raw_syscall(SYS_prlimit64, 0, limit_facts[limit].resource, &values, NULL);
}

/* A trial mapping would take the room from another thread that needs it just then. */
static bool refuses(enum limit limit, uint32_t statm_field, uint64_t bytes)
{
    uint64_t most = limit_values(limit).rlim_cur;
    char statm[160];
    if (most == RLIM_INFINITY || !procfs_read(AT_FDCWD, "/proc/self/statm", statm, sizeof statm))
        return false;
    char *rest = statm;
    uint64_t pages = 0;
    for (uint32_t i = 0; i <= statm_field; i++)
        pages = strtoull(rest, &rest, 10);
    return pages * PAGE_BYTES + bytes > most;
}

enum limit limit_against_mapping(uint64_t bytes)
{
    if (refuses(LIMIT_ADDRESSES, STATM_SIZE, bytes))
        return LIMIT_ADDRESSES;
    return refuses(LIMIT_DATA, STATM_DATA, bytes) ? LIMIT_DATA : LIMIT_NONE;
}
