#include "supervise.h"

#include "base/error.h"
#include "base/log.h"
#include "contract/rlimits.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127
};

void become_command(char **command)
{
    execvp(command[0], command);
    int cause = errno;
    log_line(LOG_ERROR, "cannot run '%s': %s", command[0], strerror(cause));
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE);
}

/* The child shares this process group, so what a terminal sends has reached it already. */
static void forward(pid_t child, const siginfo_t *info)
{
    bool from_terminal = info->si_code == SI_KERNEL && info->si_signo != SIGALRM &&
                         (info->si_signo != SIGHUP || getsid(0) != getpid());
    if (info->si_signo != SIGCHLD && !from_terminal && info->si_pid != child)
        kill(child, info->si_signo);
}

void die_of_interrupt(void)
{
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
}

static bool has_ended(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

int supervise(char **command, int orphan_signal, pid_t needed, bool *interrupted)
{
    sigset_t all;
    sigset_t original;
    sigfillset(&all);
    /* Ctrl-Z stops this process along with the program, which is what the shell looks for. */
    sigdelset(&all, SIGTSTP);
    sigdelset(&all, SIGTTIN);
    sigdelset(&all, SIGTTOU);
    sigprocmask(SIG_SETMASK, &all, &original);
    sighandler_t original_on_child = signal(SIGCHLD, SIG_DFL);

    /* Without farpage, the command would have needed no process beside this one. */
    uint64_t tasks = limit_values(LIMIT_TASKS).rlim_cur;
    limit_set_soft(LIMIT_TASKS, RLIM_INFINITY);
    pid_t child = fork();
    limit_set_soft(LIMIT_TASKS, tasks);
    if (child == 0) {
        if (orphan_signal)
            prctl(PR_SET_PDEATHSIG, orphan_signal);
        signal(SIGCHLD, original_on_child);
        sigprocmask(SIG_SETMASK, &original, NULL);
        become_command(command);
    }
    if (child < 0) {
        log_line(LOG_ERROR, "cannot fork: %s", strerror(errno));
        return EXIT_FARPAGE;
    }

    while (!needed || !has_ended(needed)) {
        siginfo_t info;
        int status;
        if (sigwaitinfo(&all, &info) > 0) {
            forward(child, &info);
            *interrupted |= info.si_signo == SIGINT && info.si_code == SI_KERNEL;
        }
        if (waitpid(child, &status, WNOHANG) != child)
            continue;
        *interrupted &= WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
        return shell_status(status);
    }
    return EXIT_FARPAGE;
}
