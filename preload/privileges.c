/* libc changes the credentials of the threads that it knows of. The agent is not among them. */

#include "system_calls.h"

#include "attach/attachment.h"
#include "attach/join/membership.h"
#include "contract/raw.h"
#include "contract/syscall_marks.h"
#include "libc/next.h"

#include <linux/capability.h>
#include <stdarg.h>

static bool prctl_changes_privileges(long option)
{
    return option == PR_SET_KEEPCAPS || option == PR_CAPBSET_DROP || option == PR_SET_SECUREBITS ||
           option == PR_SET_NO_NEW_PRIVS || option == PR_CAP_AMBIENT;
}

struct change {
    long number;
    const long *arguments;
    long effective_user; /* The caller's, after its call. */
};

/* Where threads have identities of their own, the agent may last have followed another one. */
static long repeat_as_callers_user(const void *argument)
{
    const struct change *change = argument;
    long result = raw_syscall_with(change->number, change->arguments);
    if (result == -EPERM && raw_syscall(SYS_setresuid, -1, 0, -1) == 0) {
        result = raw_syscall_with(change->number, change->arguments);
        raw_syscall(SYS_setresuid, -1, change->effective_user, -1);
    }
    return result;
}

static long mirror(long number, const long arguments[6])
{
    return attachment_delegate(repeat_as_callers_user,
                               &(struct change){number, arguments, raw_syscall(SYS_geteuid)});
}

static bool is_root_that_cannot_trace(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return raw_syscall(SYS_geteuid) == 0 && raw_syscall(SYS_capget, &header, sets) == 0 &&
           !(sets[0].effective & CAP_TO_MASK(CAP_SYS_PTRACE));
}

/* Once its effective ids have changed, only a tracer may open a process's page map. */
static void before_privilege_call(long number, const long arguments[6])
{
    uint32_t effective = 0;
    if (number == SYS_setuid || number == SYS_setgid)
        effective = (uint32_t)arguments[0];
    else if (number == SYS_setreuid || number == SYS_setregid || number == SYS_setresuid ||
             number == SYS_setresgid)
        effective = (uint32_t)arguments[1];
    if (effective != 0 && effective != UINT32_MAX && is_root_that_cannot_trace())
        attachment_hurry();
}

/* Has the agent repeat a system call that has succeeded. */
static void after_privilege_call(long number, const long arguments[6])
{
    switch (number) {
    case SYS_setuid:
    case SYS_setgid:
    case SYS_setreuid:
    case SYS_setregid:
    case SYS_setresuid:
    case SYS_setresgid:
    case SYS_setgroups:
        if (mirror(number, arguments) < 0)
            membership_stop("farpage's thread cannot follow the program's change of user or group");
        break;
    case SYS_capset: {
        /* The header may name the calling thread, which the agent is not. */
        uint32_t header[2] = {*(const uint32_t *)arguments[0], 0};
        mirror(number, (const long[6]){(long)header, arguments[1]});
        break;
    }
    case SYS_prctl:
        if (prctl_changes_privileges(arguments[0]))
            mirror(number, arguments);
        break;
    default:
        break;
    }
}

long perform_privilege_call(long number, const long arguments[6])
{
    bool filters = number == SYS_seccomp || (number == SYS_prctl && arguments[0] == PR_SET_SECCOMP);
    if (filters)
        syscall_marks_begin_filter();
    before_privilege_call(number, arguments);
    long result = raw_syscall_with(number, arguments);
    if (filters)
        syscall_marks_end_filter();
    if (result == 0)
        after_privilege_call(number, arguments);
    return result;
}

static int mirrored(int result, long number, long first, long second, long third)
{
    if (result == 0)
        after_privilege_call(number, (const long[6]){first, second, third});
    return result;
}

/* `...` are the arguments of the system call that the function makes. */
#define ID_HOOK(name, parameters, values, number, ...)                  \
    HOOK int name parameters                                            \
    {                                                                   \
        const long a[6] = {__VA_ARGS__};                                \
        before_privilege_call(number, a);                               \
        return mirrored(next()->name values, number, a[0], a[1], a[2]); \
    }

ID_HOOK(setuid, (uid_t id), (id), SYS_setuid, id)
ID_HOOK(setgid, (gid_t id), (id), SYS_setgid, id)
ID_HOOK(seteuid, (uid_t id), (id), SYS_setresuid, -1, id, -1)
ID_HOOK(setegid, (gid_t id), (id), SYS_setresgid, -1, id, -1)
ID_HOOK(setreuid, (uid_t real, uid_t effective), (real, effective), SYS_setreuid, real, effective)
ID_HOOK(setregid, (gid_t real, gid_t effective), (real, effective), SYS_setregid, real, effective)
ID_HOOK(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved),
        SYS_setresuid, real, effective, saved)
ID_HOOK(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved),
        SYS_setresgid, real, effective, saved)
ID_HOOK(setgroups, (size_t count, const gid_t *ids), (count, ids), SYS_setgroups, (long)count,
        (long)ids)
ID_HOOK(capset, (void *head, const void *data), (head, data), SYS_capset, (long)head, (long)data)

HOOK int initgroups(const char *user, gid_t group)
{
    int result = next()->initgroups(user, group);
    gid_t groups[max_u64((uint64_t)raw_syscall(SYS_getgroups, 0, NULL), 1)];
    long count = raw_syscall(SYS_getgroups, COUNT_OF(groups), groups);
    return mirrored(result, SYS_setgroups, count, (long)groups, 0);
}

HOOK int prctl(int option, ...)
{
    long a[6] = {option};
    va_list rest;
    va_start(rest, option);
    for (size_t i = 1; i < 5; i++)
        a[i] = va_arg(rest, long);
    va_end(rest);

    if (option == PR_SET_SECCOMP)
        syscall_marks_begin_filter();
    int result = next()->prctl(option, a[1], a[2], a[3], a[4]);
    if (option == PR_SET_SECCOMP)
        syscall_marks_end_filter();
    if (result == 0)
        after_privilege_call(SYS_prctl, a);
    return result;
}
