/*
 * usage: filtered process|thread|refuse CALL STEP...
 *
 * The filter kills the process or the thread, or refuses, on the system call CALL. The steps:
 *
 *   filter        Installs it by prctl().
 *   filter-all    Installs it on every thread, by syscall().
 *   allocate      Fills more heap than the budget holds.
 *   fork          Forks a child that exits.
 *   isolate       Enters a network namespace of its own.
 *   offend        Makes the call itself.
 *   pause         Waits for ever.
 *   exec COMMAND...
 */

#include "base/units.h"
#include "pattern.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define HEAP_BYTES (24 * MIB)

static uint32_t number_of(const char *name)
{
    static const struct {
        const char *name;
        uint32_t number;
    } calls[] = {
        {"clone", SYS_clone},         {"close_range", SYS_close_range},
        {"epoll_ctl", SYS_epoll_ctl}, {"ioctl", SYS_ioctl},
        {"prctl", SYS_prctl},         {"sigprocmask", SYS_rt_sigprocmask},
        {"socket", SYS_socket},       {"sync", SYS_sync},
        {"gettid", SYS_gettid},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (strcmp(calls[i].name, name) == 0)
            return calls[i].number;
    exit(EXIT_FAILURE);
}

static bool take_step(char **step, uint32_t number, const struct sock_fprog *filter)
{
    if (strcmp(*step, "filter") == 0)
        return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter) == 0;
    if (strcmp(*step, "filter-all") == 0)
        return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, filter) ==
               0;
    if (strcmp(*step, "allocate") == 0) {
        static uint8_t *volatile heap;
        heap = malloc(HEAP_BYTES);
        pattern_fill(heap, HEAP_BYTES, 1);
        return pattern_holds(heap, HEAP_BYTES, 1);
    }
    if (strcmp(*step, "fork") == 0) {
        if (fork() == 0)
            _exit(EXIT_SUCCESS);
        return wait(NULL) > 0;
    }
    if (strcmp(*step, "isolate") == 0)
        return unshare(CLONE_NEWNET) == 0;
    if (strcmp(*step, "offend") == 0)
        syscall(number, -1, 0, 0);
    if (strcmp(*step, "pause") == 0)
        pause();
    if (strcmp(*step, "exec") == 0)
        execvp(step[1], step + 1);
    return false;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return EXIT_FAILURE;
    uint32_t number = number_of(argv[2]);
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, strcmp(argv[1], "process") == 0  ? SECCOMP_RET_KILL_PROCESS
                                  : strcmp(argv[1], "thread") == 0 ? SECCOMP_RET_KILL_THREAD
                                                                   : SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    for (int i = 3; i < argc; i++)
        if (!take_step(argv + i, number, &(struct sock_fprog){COUNT_OF(rules), rules}))
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
