#include "job/seccomp_watch.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mutex.h"
#include "base/thread.h"
#include "contract/syscall_marks.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WATCH_INTERVAL SECOND
/* The number in a mark may mean nothing here, so a live process gets time to remove it. */
#define SECOND_LOOK (20 * MILLISECOND)

static const struct ticket *ticket;
static struct syscall_marks *table;
static bool inherited_filter;

/* clang-format off */
#define NAMED_CALLS(X) \
    X(access) X(arch_prctl) X(capget) X(clone) X(close) X(close_range) X(connect) X(faccessat) \
    X(fcntl) X(fstat) X(futex) X(getcwd) X(geteuid) X(getgid) X(getpid) X(gettid) X(getuid) \
    X(getxattr) X(ioctl) X(madvise) X(mmap) X(mprotect) X(mremap) X(munlock) X(munmap) X(newfstatat) X(open) \
    X(openat) X(poll) X(prctl) X(pread64) X(prlimit64) \
    X(getrusage) X(read) X(recvmsg) X(rt_sigaction) X(rt_sigprocmask) \
    X(clock_gettime) X(get_mempolicy) X(mincore) X(move_pages) X(set_mempolicy) \
    X(sched_yield) X(sendmsg) X(socket) X(write)
/* clang-format on */

static const char *name_of(size_t number)
{
#define NAME_CALL(name) [SYS_##name] = #name,
    static const char *const names[] = {NAMED_CALLS(NAME_CALL)};
    return number < COUNT_OF(names) && names[number] ? names[number] : "see syscalls(2)";
}

static bool is_left_behind(const struct syscall_mark *mark)
{
    uint32_t serial = mark->serial;
    struct procfs_stat stat;
    if (!serial || (procfs_read_stat_of(mark->pid, &stat) && stat.mapped_bytes > 0))
        return false;
    clock_sleep(SECOND_LOOK);
    return mark->serial == serial;
}

/* Its other threads may have been in calls too, and nothing shows which of them it was. */
static void settle_process(struct syscall_mark *found, bool tells)
{
    struct syscall_mark first = *found;
    char calls[256] = "";
    for (struct syscall_mark *mark = found; mark < table->marks + COUNT_OF(table->marks); mark++) {
        if (!mark->serial || mark->pid != first.pid || (first.pid == 0 && mark != found))
            continue;
        size_t length = strlen(calls);
        snprintf(calls + length, sizeof calls - length, "%s%d (%s)", length ? " or " : "",
                 mark->number, name_of((size_t)mark->number));
        mark->serial = 0;
    }
    if (tells)
        log_line(LOG_ERROR,
                 "a seccomp filter killed '%.*s', or a thread of it, for system call %s, which "
                 "farpage made and not the program: let the filter allow it, or start the program "
                 "with `farpage outside`",
                 (int)sizeof first.program, first.program, calls);
}

/*
 * A process can also end in the middle of a call by chance, so a mark counts only with more
 * evidence. In a container, every process has a filter.
 */
void seccomp_watch_check(bool saw_sigsys)
{
    static struct mutex lock;
    SCOPED_MUTEX(&lock);
    for (size_t i = 0; table && i < COUNT_OF(table->marks); i++) {
        struct syscall_mark *mark = &table->marks[i];
        bool tells = table->has_filter || saw_sigsys ||
                     (inherited_filter && mark->pid == ticket->starter.pid);
        if ((tells || !inherited_filter) && is_left_behind(mark))
            settle_process(mark, tells);
    }
}

static void *watch(void *unused)
{
    for (;;) {
        clock_sleep(WATCH_INTERVAL);
        seccomp_watch_check(false);
    }
    return unused;
}

void seccomp_watch_open(struct ticket *opening)
{
    /* `ulimit -f` may forbid even this. */
    void *memory = ftruncate(opening->member_file_descriptor, PAGE_BYTES) != 0
                       ? MAP_FAILED
                       : mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                              opening->member_file_descriptor, 0);
    opening->member_file_has_marks = memory != MAP_FAILED;
    if (!opening->member_file_has_marks)
        return;
    ticket = opening;
    table = memory;
    inherited_filter = procfs_has_seccomp_filter();
    thread_start(NULL, NULL, watch, NULL);
}
