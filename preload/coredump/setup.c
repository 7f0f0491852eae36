/* The pager must know where a core would go, and cannot ask once it has been written. */

#include "../libc/next.h"
#include "attach/attachment.h"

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

HOOK int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit)
{
    return reported(next()->setrlimit(resource, limit), resource == RLIMIT_CORE);
}

HOOK int setrlimit64(__rlimit_resource_t resource, const struct rlimit64 *limit)
{
    return reported(next()->setrlimit64(resource, limit), resource == RLIMIT_CORE);
}

HOOK int prlimit(pid_t process, enum __rlimit_resource resource, const struct rlimit *limit,
                 struct rlimit *old)
{
    return reported(next()->prlimit(process, resource, limit, old),
                    resource == RLIMIT_CORE && limit);
}

HOOK int prlimit64(pid_t process, enum __rlimit_resource resource, const struct rlimit64 *limit,
                   struct rlimit64 *old)
{
    return reported(next()->prlimit64(process, resource, limit, old),
                    resource == RLIMIT_CORE && limit);
}
