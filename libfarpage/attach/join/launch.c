#include "attach/join/launch.h"

#include "attach/join/text.h"
#include "base/text.h"
#include "base/units.h"
#include "contract/raw.h"
#include "contract/rlimits.h"
#include "contract/syscall_marks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGER_STACK_BYTES (8 * MIB)

int launch_locate(const char *own_file, const char *relative, const char *name,
                  char found[PATH_MAX])
{
    char directory[PATH_MAX] = "";
    long file = raw_syscall(SYS_open, own_file, O_PATH | O_CLOEXEC);
    if (file < 0)
        return (int)file;
    text_join(found, PATH_MAX, "/proc/self/fd/", DECIMAL(file));
    long status = raw_syscall(SYS_readlink, found, directory, sizeof directory - 1);
    raw_syscall(SYS_close, file);
    char *last_slash = strrchr(directory, '/');
    if (!last_slash)
        return (int)status;
    last_slash[1] = '\0';

    text_join(found, PATH_MAX, directory, name);
    if (raw_syscall(SYS_access, found, F_OK) == 0)
        return 0;
    text_join(found, PATH_MAX, directory, relative, "/", name);
    return (int)raw_syscall(SYS_access, found, F_OK);
}

bool launch_is_quiet(void)
{
    const char *level = text_find_variable(environ, "FARPAGE_LOG");
    return level && strcasecmp(level, "quiet") == 0;
}

int launch_join_member_file(const struct ticket *ticket)
{
    char path[64];
    text_join(path, sizeof path, "/proc/", DECIMAL(ticket->pager_pid), "/fd/",
              DECIMAL(ticket->member_file_descriptor));

    /* The pager may be gone, and its number another process's. */
    struct stat file = {0};
    raw_syscall(SYS_newfstatat, AT_FDCWD, path, &file, 0);
    if (file.st_dev != ticket->member_file_device || file.st_ino != ticket->member_file_inode)
        return -ESRCH;

    /* Until the marks are mapped, only calls that the loader has made too are safe. */
    long member_file = raw_syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    if (member_file < 0)
        return (int)member_file;
    long status = raw_syscall(SYS_mmap, NULL, PAGE_BYTES,
                              ticket->member_file_has_marks ? PROT_READ | PROT_WRITE : PROT_NONE,
                              MAP_SHARED, member_file, 0);
    if (status >= 0 && ticket->member_file_has_marks)
        syscall_marks_use((struct syscall_marks *)status);
    if (status >= 0)
        status =
            raw_syscall(SYS_fcntl, member_file, F_OFD_SETLKW, &(struct flock){.l_type = F_RDLCK});
    raw_syscall(SYS_close, member_file);
    return (int)status;
}

static int name_limit(enum limit limit, struct error *error)
{
    uint64_t hard = limit_values(limit).rlim_max;
    return text_fail(error, LAUNCH_NO_ROOM, "the limit on ", limit_facts[limit].name, " (`ulimit ",
                     limit_facts[limit].flag, " ",
                     hard == RLIM_INFINITY ? "unlimited" : DECIMAL(hard / limit_facts[limit].unit),
                     limit == LIMIT_TASKS ? "`, or a cgroup's pids.max" : "`",
                     ") leaves no room for the pager");
}

__attribute__((noreturn)) static void become_pager(const char *path, char *const *variables,
                                                   int ready, pid_t starter)
{
    char starter_entry[sizeof STARTER_VARIABLE + DECIMAL_BYTES];
    text_join(starter_entry, sizeof starter_entry, STARTER_VARIABLE "=", DECIMAL(starter));
    char program_entry[sizeof PROGRAM_VARIABLE + NAME_MAX + 1];
    text_join(program_entry, sizeof program_entry, PROGRAM_VARIABLE "=",
              program_invocation_short_name);
    const char *outer = text_find_variable(environ, TICKET_VARIABLE);
    char outer_entry[sizeof OUTER_VARIABLE + TICKET_ENTRY_BYTES];
    text_join(outer_entry, sizeof outer_entry, OUTER_VARIABLE "=", outer);
    size_t count = text_count(environ);
    size_t added = variables ? text_count(variables) : 0;
    char *environment[count + added + 5];
    char **next = environment;
    *next++ = starter_entry;
    *next++ = outer_entry;
    if (variables)
        *next++ = DISCREET_VARIABLE "=1";
    /* getenv() finds the first of a name. */
    for (size_t i = added; i > 0; i--)
        *next++ = variables[i - 1];
    if (!text_find_variable(environ, PROGRAM_VARIABLE))
        *next++ = program_entry;
    for (size_t i = 0; i < count; i++)
        if (!starts_with(environ[i], "LD_PRELOAD=") &&
            !starts_with(environ[i], TICKET_VARIABLE "="))
            *next++ = environ[i];
    *next = NULL;

    for (enum limit limit = LIMIT_NONE + 1; limit < LIMIT_COUNT; limit++)
        limit_set_soft(limit, limit == LIMIT_STACK ? PAGER_STACK_BYTES : RLIM_INFINITY);
    raw_syscall(SYS_dup2, ready, READY_DESCRIPTOR);
    raw_syscall(SYS_fcntl, READY_DESCRIPTOR, F_SETFD, 0);
    const char *arguments[] = {path, NULL};
    raw_syscall(SYS_execve, path, arguments, environment);
    for (;;)
        raw_syscall(SYS_exit_group, EXIT_FARPAGE);
}

/* The process in between sends no SIGCHLD, and only a wait that names it can see it. */
static long spawn(const char *path, char *const *variables, bool detached, const int ends[2])
{
    pid_t starter = (pid_t)raw_syscall(SYS_getpid);
    long child = raw_syscall(SYS_clone, detached ? 0 : SIGCHLD);
    if (child == 0) {
        raw_syscall(SYS_close, ends[0]);
        long pager = detached ? raw_syscall(SYS_clone, SIGCHLD) : 0;
        if (pager == 0)
            become_pager(path, variables, ends[1], starter);
        struct refusal refusal = {(int32_t)pager, .limit = LIMIT_TASKS};
        if (pager == -EAGAIN)
            raw_syscall(SYS_write, ends[1], &refusal, sizeof refusal);
        raw_syscall(SYS_exit_group, 0);
    }
    while (child > 0 && detached && raw_syscall(SYS_wait4, child, NULL, __WALL) == -EINTR)
        ;
    return child;
}

static int converse(const char *path, char *const *variables, bool detached, struct ticket *ticket,
                    struct error *error)
{
    int ends[2] = {-1, -1};
    long status = raw_syscall(SYS_pipe2, ends, O_CLOEXEC);
    long child = 0;
    if (status == 0)
        status = child = spawn(path, variables, detached, ends);
    raw_syscall(SYS_close, ends[1]);

    union {
        struct ticket ticket;
        struct refusal refusal;
    } answer = {0};
    long length = 0;
    while (status >= 0 &&
           (length = raw_syscall(SYS_read, ends[0], &answer, sizeof answer)) == -EINTR)
        ;
    const char *cause = "it ended before it was ready";
    if (length == sizeof *ticket && answer.ticket.version == CONTRACT_VERSION) {
        *ticket = answer.ticket;
        status = launch_join_member_file(ticket);
        cause = "its descriptors in /proc cannot be opened";
    } else if (status < 0) {
        cause = text_of_error(status);
    } else {
        status = -ECHILD;
        if (length == 0 && procfs_has_seccomp_filter())
            cause = "it ended before it was ready, most likely killed by the seccomp filter that "
                    "it inherits";
    }
    raw_syscall(SYS_close, ends[0]);

    if (status == 0)
        return 0;
    enum limit limit = length == sizeof answer.refusal ? answer.refusal.limit
                       : status == -EMFILE             ? LIMIT_DESCRIPTORS
                       : status == -EAGAIN             ? LIMIT_TASKS
                                                       : LIMIT_NONE;
    if (limit != LIMIT_NONE && limit < LIMIT_COUNT) {
        /* It would count against the program's own limit on processes. */
        if (child > 0 && !detached)
            raw_syscall(SYS_wait4, child, NULL, 0);
        return name_limit(limit, error);
    }
    if (length == sizeof answer.refusal)
        return text_fail(error, answer.refusal.status, variables ? answer.refusal.error.text : "");
    return text_fail(error, (int)status, "cannot start the pager '", path, "': ", cause);
}

int launch_pager(const char *path, char *const *variables, bool detached, struct ticket *ticket,
                 struct error *error)
{
    for (enum limit limit = LIMIT_NONE + 1; limit < LIMIT_COUNT; limit++)
        if (limit_values(limit).rlim_max < limit_facts[limit].least)
            return name_limit(limit, error);

    uint64_t descriptors = limit_values(LIMIT_DESCRIPTORS).rlim_cur;
    uint64_t tasks = limit_values(LIMIT_TASKS).rlim_cur;
    limit_set_soft(LIMIT_DESCRIPTORS, RLIM_INFINITY);
    limit_set_soft(LIMIT_TASKS, RLIM_INFINITY);
    int status = converse(path, variables, detached, ticket, error);
    /* The kernel counts the pager's threads against the program, which gets as many more. */
    struct procfs_stat pager;
    if (status == 0 && tasks != RLIM_INFINITY && procfs_read_stat_of(ticket->pager_pid, &pager))
        tasks += pager.threads + SPARE_TASKS;
    limit_set_soft(LIMIT_DESCRIPTORS, descriptors);
    limit_set_soft(LIMIT_TASKS, tasks);
    return status;
}
