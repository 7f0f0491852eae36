#include "threads.h"

#include "../libc/next.h"
#include "attach/join/text.h"
#include "base/units.h"
#include "contract/procfs.h"
#include "contract/signal_action.h"

#include <asm/prctl.h>
#include <dirent.h>
#include <string.h>

enum {
    MOST_ROUNDS = 200
};

#define ROUND_PAUSE (10 * MILLISECOND)

static const struct thread_state *_Atomic stopped;

struct thread_state threads_describe(const ucontext_t *context)
{
    struct thread_state thread = {.id = (pid_t)raw_syscall(SYS_gettid), .context = context};
    raw_syscall(SYS_arch_prctl, ARCH_GET_FS, &thread.fs_base);
    return thread;
}

void threads_stop_self(const ucontext_t *context)
{
    struct thread_state thread = threads_describe(context);
    thread.next = stopped;
    while (!atomic_compare_exchange_weak(&stopped, &thread.next, &thread))
        ;
    for (;;)
        raw_syscall(SYS_pause);
}

static void on_stop_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    threads_stop_self(context);
}

static bool may_run_program(const char *name, pid_t id)
{
    for (const struct thread_state *thread = stopped; thread; thread = thread->next)
        if (thread->id == id)
            return false;
    char path[64];
    char stat[64];
    text_join(path, sizeof path, "/proc/self/task/", name, "/stat");
    procfs_read(AT_FDCWD, path, stat, sizeof stat);
    return id != raw_syscall(SYS_gettid) && !strstr(stat, "(farpage-agent)") &&
           !strstr(stat, "(iou-") && !strstr(stat, ") Z ");
}

/* True if there was none left. */
static bool signal_running(void)
{
    long tasks = raw_syscall(SYS_open, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct dirent64 entries[16];
    bool any = false;
    long bytes;
    while ((bytes = raw_syscall(SYS_getdents64, tasks, entries, sizeof entries)) > 0) {
        for (long at = 0; at < bytes;) {
            const struct dirent64 *entry = (const void *)((const char *)entries + at);
            pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
            at += entry->d_reclen;
            if (id > 0 && may_run_program(entry->d_name, id)) {
                raw_syscall(SYS_tgkill, raw_syscall(SYS_getpid), id, LIBC_SIGNAL);
                any = true;
            }
        }
    }
    raw_syscall(SYS_close, tasks);
    return bytes == 0 && !any;
}

bool threads_stop_others(struct thread_state *own, void (*restorer)(void))
{
    struct signal_action stop = signal_action_for(on_stop_signal, SA_ONSTACK);
    stop.restorer = restorer;
    signal_action_swap(LIBC_SIGNAL, &stop);
    bool all = false;
    for (int round = 0; round < MOST_ROUNDS && !(all = signal_running()); round++)
        raw_sleep(ROUND_PAUSE);
    own->next = stopped;
    return all;
}
