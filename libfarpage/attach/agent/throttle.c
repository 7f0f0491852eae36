#include "attach/agent/throttle.h"

#include "attach/agent/moves.h"
#include "base/text.h"
#include "contract/procfs.h"
#include "contract/raw.h"
#include "contract/signal_action.h"

#include <errno.h>
#include <fcntl.h>

enum {
    REST_NANOSECONDS = 10 * MILLISECOND,
    PAUSE_NANOSECONDS = 100 * MICROSECOND,
    MOST_PAUSES = 10000,
};

static long threads_directory;
static const struct mailbox *_Atomic own_mailbox;
static struct signal_action libcs_action;

void throttle_open(void)
{
    threads_directory = raw_syscall(SYS_open, "/proc/self/task", O_RDONLY | O_DIRECTORY);
}

static void rest(int signal, siginfo_t *info, void *context)
{
    if (info->si_code != SI_QUEUE) {
        if (libcs_action.flags & SA_SIGINFO)
            libcs_action.informed(signal, info, context);
    } else if (info->si_int) {
        for (int pauses = 0; pauses < MOST_PAUSES && own_mailbox->paused; pauses++)
            raw_sleep(PAUSE_NANOSECONDS);
    } else {
        raw_sleep(REST_NANOSECONDS);
    }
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

/* One that waits for its event takes the signal as its call returns, so nothing is interrupted. */
static void signal_if_caller(int thread, void *is_unclear)
{
    struct procfs_stat stat;
    if (!procfs_read_stat(thread, "stat", &stat) || stat.state != 'D')
        return;
    char waits_in[PROCFS_RECORD_BYTES];
    procfs_read(thread, "wchan", waits_in, sizeof waits_in);
    /* The kernel does not tell while the thread is still on a run queue. */
    *(bool *)is_unclear |= starts_with(waits_in, "0");
    /* Signals would pile up for one that blocks them by an inline call. */
    if (!starts_with(waits_in, "userfaultfd_event_wait") ||
        !procfs_has_line(thread, "status", "SigPnd:\t00000000"))
        return;
    install_handler();
    raw_syscall(SYS_rt_tgsigqueueinfo, raw_syscall(SYS_getpid), stat.id.pid, LIBC_SIGNAL,
                (&(siginfo_t){.si_code = SI_QUEUE, .si_int = (int)own_mailbox->paused}));
}

/* Under the move lock no event is read, so whoever waits for one stays where it was seen. */
static int64_t signal_callers(void *unused)
{
    (void)unused;
    bool is_unclear = false;
    procfs_each((int)threads_directory, ".", signal_if_caller, &is_unclear);
    return is_unclear && own_mailbox->paused ? -EAGAIN : 0;
}

void throttle_callers(struct mailbox *mailbox)
{
    own_mailbox = mailbox;
    moves_under_lock(mailbox, signal_callers, NULL, &(uint32_t){0});
    mailbox->throttle_asked = false;
}
