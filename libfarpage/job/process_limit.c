#include "job/process_limit.h"

#include "contract/rlimits.h"
#include "pager/space/space.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DESCRIPTORS_PER_PROCESS = 7, /* Three of them only where it may dump core. */
    /* For servers that reconnect, the statistics and files in /proc. */
    SPARE_DESCRIPTORS = 8,
    /* The rest of the user's threads and processes are left to the program. */
    THREADS_PER_AGENT = 8,
};

static bool has_descriptors(uint64_t wanted)
{
    struct stat open = {0};
    stat("/proc/self/fd", &open); /* Its size is their number. */
    return (uint64_t)open.st_size + wanted + SPARE_DESCRIPTORS <=
           limit_values(LIMIT_DESCRIPTORS).rlim_cur;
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
                         "the limit on open files (`ulimit -n %lu`) leaves the pager no room for "
                         "one more process: raise ulimit -Hn",
                         limit_values(LIMIT_DESCRIPTORS).rlim_cur);
    if (getuid() != 0 && spaces > 0 &&
        spaces >= limit_values(LIMIT_TASKS).rlim_cur / THREADS_PER_AGENT)
        return error_set(error, -EAGAIN,
                         "the limit on processes (`ulimit -u %lu`) has no thread to spare for one "
                         "more agent: raise ulimit -u",
                         limit_values(LIMIT_TASKS).rlim_cur);
    return 0;
}
