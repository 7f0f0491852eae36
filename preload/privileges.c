/* libc changes the credentials of the threads that it knows of. The agent is not among them. */

#include "privileges.h"

#include "attach/attachment.h"
#include "attach/membership.h"
#include "contract/raw.h"
#include "next.h"

#include <stdarg.h>

static bool prctl_changes_privileges(long option)
{
    return option == PR_SET_KEEPCAPS || option == PR_CAPBSET_DROP || option == PR_SET_SECUREBITS ||
           option == PR_SET_NO_NEW_PRIVS || option == PR_CAP_AMBIENT;
}

void after_privilege_call(long number, const long arguments[6])
{
    switch (number) {
    case SYS_setuid:
    case SYS_setgid:
    case SYS_setreuid:
    case SYS_setregid:
    case SYS_setresuid:
    case SYS_setresgid:
    case SYS_setgroups:
        if (attachment_mirror(number, arguments) < 0)
            membership_stop("farpage's thread cannot follow the program's change of user or group");
        break;
    case SYS_capset: {
        /* The header may name the calling thread, which the agent is not. */
        uint32_t header[2] = {*(const uint32_t *)arguments[0], 0};
        attachment_mirror(number, (const long[6]){(long)header, arguments[1]});
        break;
    }
    case SYS_prctl:
        if (prctl_changes_privileges(arguments[0]))
            attachment_mirror(number, arguments);
        break;
    default:
        break;
    }
}

static int mirrored(int result, long number, long first, long second, long third)
{
    if (result == 0)
        after_privilege_call(number, (const long[6]){first, second, third});
    return result;
}

HOOK int setuid(uid_t user)
{
    return mirrored(next()->setuid(user), SYS_setuid, user, 0, 0);
}

HOOK int setgid(gid_t group)
{
    return mirrored(next()->setgid(group), SYS_setgid, group, 0, 0);
}

HOOK int seteuid(uid_t user)
{
    return mirrored(next()->seteuid(user), SYS_setresuid, -1, user, -1);
}

HOOK int setegid(gid_t group)
{
    return mirrored(next()->setegid(group), SYS_setresgid, -1, group, -1);
}

HOOK int setreuid(uid_t real, uid_t effective)
{
    return mirrored(next()->setreuid(real, effective), SYS_setreuid, real, effective, 0);
}

HOOK int setregid(gid_t real, gid_t effective)
{
    return mirrored(next()->setregid(real, effective), SYS_setregid, real, effective, 0);
}

HOOK int setresuid(uid_t real, uid_t effective, uid_t saved)
{
    return mirrored(next()->setresuid(real, effective, saved), SYS_setresuid, real, effective,
                    saved);
}

HOOK int setresgid(gid_t real, gid_t effective, gid_t saved)
{
    return mirrored(next()->setresgid(real, effective, saved), SYS_setresgid, real, effective,
                    saved);
}

HOOK int setgroups(size_t count, const gid_t *groups)
{
    return mirrored(next()->setgroups(count, groups), SYS_setgroups, (long)count, (long)groups, 0);
}

HOOK int initgroups(const char *user, gid_t group)
{
    int result = next()->initgroups(user, group);
    gid_t groups[max_u64((uint64_t)raw_syscall(SYS_getgroups, 0, NULL), 1)];
    long count = raw_syscall(SYS_getgroups, COUNT_OF(groups), groups);
    return mirrored(result, SYS_setgroups, count, (long)groups, 0);
}

HOOK int capset(void *header, const void *data)
{
    return mirrored(next()->capset(header, data), SYS_capset, (long)header, (long)data, 0);
}

HOOK int prctl(int option, ...)
{
    long a[6] = {option};
    va_list rest;
    va_start(rest, option);
    for (size_t i = 1; i < 5; i++)
        a[i] = va_arg(rest, long);
    va_end(rest);

    int result = next()->prctl(option, a[1], a[2], a[3], a[4]);
    if (result == 0)
        after_privilege_call(SYS_prctl, a);
    return result;
}
