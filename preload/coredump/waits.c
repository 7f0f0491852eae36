/* A parent learns that its child dumped core only once the pager has completed the file. */

#include "waits.h"

#include "../libc/next.h"
#include "attach/join/membership.h"
#include "contract/message.h"

static void await_cores(void)
{
    if (membership_join())
        membership_tell(&(struct message){.kind = MESSAGE_CORES});
}

int waits_after_exit(int status)
{
    if (WIFSIGNALED(status) && WCOREDUMP(status))
        await_cores();
    return status;
}

static pid_t reaped(pid_t child, const int *status)
{
    if (child > 0)
        waits_after_exit(*status);
    return child;
}

HOOK pid_t waitpid(pid_t which, int *status, int options)
{
    int own;
    status = status ? status : &own;
    return reaped(next()->waitpid(which, status, options), status);
}

HOOK pid_t wait4(pid_t which, int *status, int options, struct rusage *usage)
{
    int own;
    status = status ? status : &own;
    return reaped(next()->wait4(which, status, options, usage), status);
}

HOOK pid_t wait(int *status)
{
    return waitpid(-1, status, 0);
}

HOOK pid_t wait3(int *status, int options, struct rusage *usage)
{
    return wait4(-1, status, options, usage);
}

HOOK int waitid(idtype_t kind, id_t which, siginfo_t *info, int options)
{
    siginfo_t own;
    info = info ? info : &own;
    int result = next()->waitid(kind, which, info, options);
    if (result == 0 && info->si_code == CLD_DUMPED)
        await_cores();
    return result;
}

HOOK int pclose(FILE *stream)
{
    return waits_after_exit(next()->pclose(stream));
}
