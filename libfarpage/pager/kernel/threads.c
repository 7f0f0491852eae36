#include "pager/kernel/threads.h"

#include "base/stop.h"
#include "base/text.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

enum {
    PF_FORKNOEXEC = 0x40
};

/* All zeros, but for a `cpu` of -1, if it cannot be read. It takes one descriptor at a time. */
static struct procfs_stat read_stat(const char *path)
{
    struct procfs_stat stat = {.cpu = -1};
    procfs_read_stat(AT_FDCWD, path, &stat);
    return stat;
}

struct procfs_stat process_stat(pid_t process)
{
    return read_stat(SHORT_TEXT("/proc/%d/stat", process));
}

int thread_cpu(pid_t process, pid_t thread)
{
    return read_stat(SHORT_TEXT("/proc/%d/task/%d/stat", process, thread)).cpu;
}

struct thread_time *threads_list(pid_t process, pid_t ignored, const char *states, size_t *count)
{
    const char *pattern = SHORT_TEXT("/proc/%d/task/*/stat", process);
    glob_t paths = {0};
    glob(pattern, GLOB_NOSORT, NULL, &paths);
    struct thread_time *threads = must_have(calloc(paths.gl_pathc + 1, sizeof *threads));
    *count = 0;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        struct procfs_stat stat = read_stat(paths.gl_pathv[i]);
        if (stat.state && strchr(states, stat.state) && stat.id.pid != ignored)
            threads[(*count)++] = (struct thread_time){(pid_t)stat.id.pid, stat.state,
                                                       stat.user_time + stat.system_time};
    }
    globfree(&paths);
    return threads;
}

size_t threads_count(pid_t process, pid_t ignored, const char *states)
{
    size_t count;
    free(threads_list(process, ignored, states, &count));
    return count;
}

bool process_is_fork(pid_t process)
{
    return process_stat(process).flags & PF_FORKNOEXEC;
}
