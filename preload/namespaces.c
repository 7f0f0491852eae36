/* Hooks on the calls that only a process with one thread may make. */

#include "system_calls.h"

#include "attach/attachment.h"
#include "contract/raw.h"
#include "libc/next.h"

long namespaces_enter(long number, long first, long second)
{
    long result = raw_syscall(number, first, second);
    if ((result != -EINVAL && result != -EUSERS) || !attachment_mailbox())
        return result;

    /* Once its children would be in another of these, a process can start no thread. */
    long arguments[6] = {first, second};
    long *flags = &arguments[number == SYS_setns];
    long later = *flags & (number == SYS_setns ? CLONE_NEWPID : CLONE_NEWPID | CLONE_NEWTIME);
    if (later == (int)*flags && later != 0)
        return result;
    *flags &= ~later;
    result = attachment_call_alone(number, arguments, result);
    *flags = later;
    return result == 0 && later ? raw_syscall_with(number, arguments) : result;
}

HOOK int unshare(int flags)
{
    return (int)hook_result(namespaces_enter(SYS_unshare, flags, 0));
}

HOOK int setns(int file, int flags)
{
    return (int)hook_result(namespaces_enter(SYS_setns, file, flags));
}
