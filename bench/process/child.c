#include "child.h"

#include "base/units.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_CHILDREN = CPU_SETSIZE + 8, /* A busy loop on every core, and a few more. */
};

static const int ending_signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};
static volatile sig_atomic_t children[MAX_CHILDREN];

/* Youngest first, so that a job ends before the server that holds its pages. */
static void end_children(int number)
{
    for (size_t i = MAX_CHILDREN; i-- > 0;)
        if (children[i] > 0 && kill(children[i], SIGTERM) == 0)
            waitpid(children[i], NULL, 0);
    signal(number, SIG_DFL);
    raise(number);
}

static void replace_handlers(sighandler_t from, sighandler_t to)
{
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        struct sigaction action;
        if (sigaction(ending_signals[i], NULL, &action) == 0 && action.sa_handler == from) {
            action.sa_handler = to;
            sigfillset(&action.sa_mask);
            sigaction(ending_signals[i], &action, NULL);
        }
    }
}

void children_end_on_signal(void)
{
    signal(SIGCHLD, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    replace_handlers(SIG_DFL, end_children);
}

static void replace_child(pid_t from, pid_t to)
{
    for (size_t i = 0; i < MAX_CHILDREN; i++) {
        if (children[i] == from) {
            children[i] = to;
            return;
        }
    }
}

pid_t child_fork(struct error *error)
{
    sigset_t all;
    sigset_t original;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &original);
    fflush(NULL);
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0) {
        child = error_set(error, -errno, "cannot start a process: %s", strerror(errno));
    } else if (child > 0) {
        replace_child(0, child);
    } else {
        /* The terminal's signals go to the parent alone, which ends its children in order. */
        setpgid(0, 0);
        signal(SIGTTOU, SIG_IGN);
        replace_handlers(end_children, SIG_DFL);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (getppid() != parent)
            _exit(EXIT_FARPAGE);
    }
    sigprocmask(SIG_SETMASK, &original, NULL);
    return child;
}

int child_pin(size_t which)
{
    cpu_set_t cpus = {0};
    sched_getaffinity(getppid(), sizeof cpus, &cpus);
    for (size_t number = 0, seen = 0; number < CPU_SETSIZE; number++)
        if (CPU_ISSET(number, &cpus) && seen++ != which)
            CPU_CLR(number, &cpus);
    return sched_setaffinity(0, sizeof cpus, &cpus) == 0 ? 0 : -errno;
}

int child_wait(pid_t child)
{
    int status = 0;
    waitpid(child, &status, 0);
    replace_child(child, 0);
    return shell_status(status);
}

void child_stop(pid_t child)
{
    if (child > 0 && kill(child, SIGTERM) == 0)
        child_wait(child);
}

int child_call(void (*body)(void *data), void *data, size_t bytes, const char *task,
               struct error *error)
{
    void *shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return out_of_memory(error);
    pid_t child = child_fork(error);
    if (child == 0) {
        body(memcpy(shared, data, bytes));
        _exit(EXIT_SUCCESS);
    }
    int status = child < 0 ? child : child_wait(child);
    memcpy(data, shared, bytes);
    munmap(shared, bytes);
    if (status == EXIT_FARPAGE)
        return error_set(error, -ECHILD, "%s", "");
    return status > 0 ? error_set(error, -ECHILD, "the process that %s was killed", task) : status;
}
