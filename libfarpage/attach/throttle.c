#include "attach/throttle.h"

#include "attach/signal_action.h"
#include "attach/text.h"
#include "contract/raw.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>

enum {
    REST_NANOSECONDS = 10 * MILLISECOND,
    MOST_YIELDS = 256,
};

static long threads_directory;
static struct signal_action libcs_action;

void throttle_open(void)
{
    threads_directory = raw_syscall(SYS_open, "/proc/self/task", O_RDONLY | O_DIRECTORY);
}

static void rest(int signal, siginfo_t *info, void *context)
{
    if (info->si_code == SI_QUEUE)
        raw_syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0,
                    (&(struct timespec){0, REST_NANOSECONDS}));
    else if (libcs_action.flags & SA_SIGINFO)
        libcs_action.informed(signal, info, context);
}

static void install_handler(void)
{
    struct signal_action found = signal_action_swap(LIBC_SIGNAL, NULL);
    if (found.informed == rest)
        return;
    libcs_action = found;
    struct signal_action ours = signal_action_for(rest, SA_RESTART | SA_ONSTACK);
    signal_action_swap(LIBC_SIGNAL, &ours);
}

static void read_thread_file(const char *thread, const char *name, char *text, size_t size)
{
    text_join(text, size, thread, "/", name);
    long file = raw_syscall(SYS_openat, threads_directory, text, O_RDONLY);
    long length = raw_syscall(SYS_read, file, text, size - 1);
    text[length > 0 ? length : 0] = '\0';
    raw_syscall(SYS_close, file);
}

/* Such a thread takes the signal as its call returns, so the signal interrupts nothing. */
static bool should_rest(const char *thread)
{
    char text[PAGE_BYTES];
    read_thread_file(thread, "wchan", text, sizeof text);
    if (!strstr(text, "userfaultfd_event_wait"))
        return false;
    /* Signals would pile up for one that blocks them by an inline call. */
    read_thread_file(thread, "status", text, sizeof text);
    return strstr(text, "\nSigPnd:\t00000000") != NULL;
}

static void signal_callers(void)
{
    alignas(struct dirent64) char entries[PAGE_BYTES];
    long process = raw_syscall(SYS_getpid);
    raw_syscall(SYS_lseek, threads_directory, 0, SEEK_SET);
    for (long length;
         (length = raw_syscall(SYS_getdents64, threads_directory, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < length; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = ((struct dirent64 *)(entries + at))->d_name;
            if (name[0] == '.' || !should_rest(name))
                continue;
            install_handler();
            raw_syscall(SYS_rt_tgsigqueueinfo, process, text_to_number(name), LIBC_SIGNAL,
                        &(siginfo_t){.si_code = SI_QUEUE});
        }
    }
}

/* Under the gate no event is read, so whoever waits for one stays where it was seen. */
void throttle_callers(struct mailbox *mailbox)
{
    for (int yields = 0; yields < MOST_YIELDS; yields++, raw_syscall(SYS_sched_yield)) {
        if (gate_try_enter(mailbox, GATE_AGENT)) {
            signal_callers();
            gate_leave(mailbox);
            break;
        }
    }
    mailbox->throttle_asked = false;
}
