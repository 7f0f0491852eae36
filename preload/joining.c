/* What a process does for its job before and after the shim's own start. */

#include "attach/attachment.h"
#include "attach/membership.h"
#include "contract/raw.h"

/* A filter that the process inherits may kill it for any call, and joining maps the marks. */
__attribute__((constructor(101))) static void join_first(void)
{
    int saved_errno = errno;
    membership_join();
    errno = saved_errno;
}

/*
 * No signal from inside a container stops its first process, so only an agent can. This file is
 * linked after processes.c, whose constructor must have run.
 */
__attribute__((constructor)) static void attach_if_init(void)
{
    const struct ticket *ticket = membership_join();
    if (ticket && ticket->starter_kind == STARTER_PROGRAM && ticket->starter.pid == 1 &&
        raw_syscall(SYS_getpid) == 1)
        attachment_hurry();
}
