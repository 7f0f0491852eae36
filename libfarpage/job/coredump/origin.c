#include "job/coredump/origin.h"

#include "base/text.h"
#include "contract/procfs.h"
#include "job/coredump/pattern.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STAT_FLAGS = 7,     /* Counted from the name. */
    PF_SIGNALED = 0x400 /* Every thread has it before the kernel dumps any memory. */
};

struct origin origin_create(void)
{
    uint64_t random = 0;
    getrandom(&random, sizeof random, 0);
    return (struct origin){.tag = random % ADDRESS_LIMIT, /* It must pass for an address. */
                           .root = -1,
                           .directory = -1,
                           .agent_stat = -1,
                           .limit = RLIM_INFINITY,
                           .hard_limit = RLIM_INFINITY};
}

static void replace(int *descriptor, int newer)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = newer;
}

void origin_close(struct origin *origin)
{
    replace(&origin->root, -1);
    replace(&origin->directory, -1);
    replace(&origin->agent_stat, -1);
}

static void reopen(int *descriptor, int thread, const char *name, int flags)
{
    int opened = openat(thread, name, flags | O_CLOEXEC);
    if (opened >= 0)
        replace(descriptor, opened);
}

static int open_thread(pid_t process, pid_t thread)
{
    return open(SHORT_TEXT("/proc/%d/task/%d", process, thread), O_PATH | O_CLOEXEC);
}

void origin_refresh(struct origin *origin, const struct process *process)
{
    /* The agent outlasts the main thread, but has another number in another namespace. */
    int thread = open_thread(process->pid, process->agent_tid);
    if (thread < 0)
        thread = open_thread(process->pid, process->pid);
    struct rlimit limit;
    if (prlimit(process->pid, RLIMIT_CORE, NULL, &limit) == 0) {
        origin->limit = limit.rlim_cur;
        origin->hard_limit = limit.rlim_max;
    }
    ssize_t length = readlinkat(thread, "cwd", origin->directory_path, PATH_MAX - 1);
    if (length > 0)
        origin->directory_path[length] = '\0';
    if (origin->limit == 0) {
        origin_close(origin);
    } else {
        reopen(&origin->root, thread, "root", O_PATH);
        reopen(&origin->directory, thread, "cwd", O_PATH);
        /* Each time, since another thread takes over when the agent steps aside. */
        reopen(&origin->agent_stat, thread, "stat", O_RDONLY);
    }
    replace(&thread, -1);
}

bool origin_is_dying(const struct origin *origin)
{
    char stat[256] = "";
    if (origin->agent_stat < 0)
        return false;
    if (pread(origin->agent_stat, stat, sizeof stat - 1, 0) < 0)
        return errno == ESRCH;
    const char *at = strrchr(stat, ')');
    for (int field = 0; at && field < STAT_FLAGS; field++)
        at = strchr(at + 1, ' ');
    return at && (strtoul(at, NULL, 10) & PF_SIGNALED);
}

/* Returns the directory that the names start from, or -1. */
static int list_candidates(const struct origin *origin, glob_t *found)
{
    char pattern[PATTERN_BYTES + 1];
    char names[PATTERN_GLOB_BYTES];
    if (procfs_read(AT_FDCWD, "/proc/sys/kernel/core_pattern", pattern, sizeof pattern) == 0)
        strcpy(pattern, "core");
    bool uses_pid = procfs_read_digit("/proc/sys/kernel/core_uses_pid") != '0';
    if (!pattern_to_glob(pattern, names))
        return -1;
    bool is_absolute = names[0] == '/';
    int start = fcntl(is_absolute ? origin->root : origin->directory, F_DUPFD_CLOEXEC, 0);
    if (start < 0)
        start = open(is_absolute ? "/" : origin->directory_path, O_PATH | O_CLOEXEC);
    for (int with_pid = 0; start >= 0 && with_pid <= uses_pid; with_pid++) {
        char whole[PATH_MAX];
        snprintf(whole, sizeof whole, "/proc/self/fd/%d/%s%s", start, names,
                 with_pid ? ".[0-9]*" : "");
        glob(whole, GLOB_NOSORT | GLOB_PERIOD | (with_pid ? GLOB_APPEND : 0), NULL, found);
    }
    return start;
}

static bool open_if_tagged(const char *path, int access, uint64_t tag, struct core_file *core)
{
    if (core_file_open(core, open(path, access | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)))
        for (size_t i = 0; i < core->thread_count; i++)
            if (core->threads[i].gs_base == tag)
                return true;
    core_file_close(core);
    return false;
}

/* A pattern may match any file, and only the right one is ever opened for writing. */
static bool open_candidate(const char *path, uint64_t tag, struct core_file *core)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !open_if_tagged(path, O_RDONLY, tag, core))
        return false;
    core_file_close(core);
    return open_if_tagged(path, O_RDWR, tag, core);
}

bool origin_find_core(const struct origin *origin, struct core_file *core, char path[PATH_MAX])
{
    glob_t candidates = {0};
    int start = list_candidates(origin, &candidates);
    bool found = false;
    for (size_t i = 0; i < candidates.gl_pathc && !found; i++) {
        found = open_candidate(candidates.gl_pathv[i], origin->tag, core);
        if (found && !realpath(candidates.gl_pathv[i], path))
            snprintf(path, PATH_MAX, "%s", basename(candidates.gl_pathv[i]));
    }
    globfree(&candidates);
    replace(&start, -1);
    return found;
}
