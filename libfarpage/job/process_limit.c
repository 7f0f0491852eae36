#include "job/process_limit.h"

#include "pager/space/space.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DESCRIPTORS_PER_PROCESS = 7, /* Three of them only where it may dump core. */
    /* For servers that reconnect, the statistics and files in /proc. */
    SPARE_DESCRIPTORS = 8,
    /* The rest of the user's threads and processes are left to the program. */
    THREADS_PER_AGENT = 8,
};

static uint64_t soft_limit(int resource)
{
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

static bool has_descriptors(uint64_t wanted)
{
    struct stat open = {0};
    stat("/proc/self/fd", &open); /* Its size is their number. */
    return (uint64_t)open.st_size + wanted + SPARE_DESCRIPTORS <= soft_limit(RLIMIT_NOFILE);
}

bool process_limit_allows_connection(void)
{
    return has_descriptors(0);
}

int process_limit_check(struct pager *pager, struct error *error)
{
    uint64_t spaces = 0;
    uint64_t unborn = 0;
    const struct space *space;
    mutex_lock(&pager->spaces_lock);
    LIST_FOREACH (space, &pager->spaces, link) {
        spaces += space->life != SPACE_GONE;
        unborn += space->life == SPACE_UNBORN;
    }
    mutex_unlock(&pager->spaces_lock);

    if (!has_descriptors((unborn + 1) * DESCRIPTORS_PER_PROCESS + SPARE_DESCRIPTORS))
        return error_set(error, -EMFILE,
                         "the limit on open files (`ulimit -n %llu`) leaves the pager no room for "
                         "one more process: raise ulimit -Hn",
                         (unsigned long long)soft_limit(RLIMIT_NOFILE));
    if (getuid() != 0 && spaces > 0 && spaces >= soft_limit(RLIMIT_NPROC) / THREADS_PER_AGENT)
        return error_set(error, -EAGAIN,
                         "the limit on processes (`ulimit -u %llu`) has no thread to spare for one "
                         "more agent: raise ulimit -u",
                         (unsigned long long)soft_limit(RLIMIT_NPROC));
    return 0;
}
