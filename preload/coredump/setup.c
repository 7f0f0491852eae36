/* The pager must know where a core would go, and cannot ask once it has been written. */

#include "../libc/next.h"
#include "attach/attachment.h"
#include "limit.h"

static int reported(int result, bool matters)
{
    if (result == 0 && matters && attachment_is_armed())
        attachment_tell(REQUEST_CORE_SETUP, (struct range){0});
    return result;
}

HOOK int chdir(const char *path)
{
    return reported(next()->chdir(path), true);
}

HOOK int fchdir(int directory)
{
    return reported(next()->fchdir(directory), true);
}

HOOK int chroot(const char *path)
{
    return reported(next()->chroot(path), true);
}

HOOK int prlimit(pid_t process, enum __rlimit_resource resource, const struct rlimit *limit,
                 struct rlimit *old)
{
    if (resource != RLIMIT_CORE)
        return next()->prlimit(process, resource, limit, old);
    core_limit_restore();
    int result = next()->prlimit(process, resource, limit, old);
    core_limit_withhold();
    return reported(result, limit);
}

HOOK int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit)
{
    return prlimit(0, resource, limit, NULL);
}

HOOK int getrlimit(__rlimit_resource_t resource, struct rlimit *limit)
{
    return prlimit(0, resource, NULL, limit);
}

HOOK __typeof__(prlimit64) prlimit64 __attribute__((alias("prlimit")));
HOOK __typeof__(setrlimit64) setrlimit64 __attribute__((alias("setrlimit")));
HOOK __typeof__(getrlimit64) getrlimit64 __attribute__((alias("getrlimit")));
