#include "contract/rlimits.h"

#include "base/units.h"
#include "contract/raw.h"

#include <stdbool.h>
#include <sys/mman.h>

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

static bool refuses(enum limit limit, uint64_t bytes, int protection)
{
    if (limit_values(limit).rlim_cur == RLIM_INFINITY)
        return false;
    long memory = raw_syscall(SYS_mmap, NULL, bytes, protection,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory < 0 || raw_syscall(SYS_munmap, memory, bytes) < 0;
}

enum limit limit_against_mapping(uint64_t bytes)
{
    if (refuses(LIMIT_ADDRESSES, bytes, PROT_NONE))
        return LIMIT_ADDRESSES;
    return refuses(LIMIT_DATA, bytes, PROT_READ | PROT_WRITE) ? LIMIT_DATA : LIMIT_NONE;
}
