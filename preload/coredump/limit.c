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
static _Atomic bool is_withheld;
static _Atomic rlim_t own_limit;

/* The agent calls it too, and cannot take the lock. */
static void withhold_if_due(void)
{
    struct rlimit old;
    if (restorers > 0 || !attachment_is_armed() || atomic_exchange(&is_withheld, true))
        return;
    struct rlimit none = {NO_CORE, raw_limit(RLIMIT_CORE).rlim_max};
    own_limit =
        raw_syscall(SYS_prlimit64, 0, RLIMIT_CORE, &none, &old) == 0 ? old.rlim_cur : NO_CORE;
}

static void put_back(void)
{
    if (is_withheld && raw_limit(RLIMIT_CORE).rlim_cur == NO_CORE)
        raw_syscall(SYS_prlimit64, 0, RLIMIT_CORE,
                    (&(struct rlimit){own_limit, raw_limit(RLIMIT_CORE).rlim_max}));
}

void core_limit_restore(void)
{
    if (owner == 0 || owner != raw_syscall(SYS_getpid)) {
        put_back();
        return;
    }
    SCOPED_LOCK;
    restorers++;
    put_back();
    is_withheld = false;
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
