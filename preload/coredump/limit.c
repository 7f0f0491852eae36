#include "limit.h"

#include "attach/agent/orders.h"
#include "attach/attachment.h"
#include "contract/raw.h"

#include <sys/resource.h>

enum {
    NO_CORE = 1
};

/* A vfork child shares these, but has limits of its own. */
static _Atomic long owner;
static _Atomic int32_t restorers;
static _Atomic rlim_t own_limit = NO_CORE;

/* The agent calls it too, and cannot take the lock. */
static void withhold_if_due(void)
{
    struct rlimit old;
    if (restorers == 0 && attachment_is_armed() &&
        raw_syscall(SYS_prlimit64, 0, RLIMIT_CORE,
                    (&(struct rlimit){NO_CORE, raw_limit(RLIMIT_CORE).rlim_max}), &old) == 0 &&
        old.rlim_cur != NO_CORE)
        own_limit = old.rlim_cur;
}

void core_limit_restore(void)
{
    if (owner == 0)
        return;
    SCOPED_LOCK;
    restorers += owner == raw_syscall(SYS_getpid);
    struct rlimit limit = raw_limit(RLIMIT_CORE);
    if (limit.rlim_cur == NO_CORE)
        raw_syscall(SYS_prlimit64, 0, RLIMIT_CORE, (&(struct rlimit){own_limit, limit.rlim_max}));
}

void core_limit_withhold(void)
{
    if (owner == 0 || owner != raw_syscall(SYS_getpid))
        return;
    SCOPED_LOCK;
    /* The process may have been attached, or forked, since the call began. */
    restorers -= restorers > 0;
    withhold_if_due();
}

void core_limit_begin(void)
{
    owner = raw_syscall(SYS_getpid);
    restorers = 0;
    orders_listen_for_arming(withhold_if_due);
    withhold_if_due();
}
