#include "subreaper.h"

#include "base/clock.h"
#include "base/stop.h"
#include "base/text.h"
#include "base/units.h"
#include "child.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A pager ends by itself once its job has, and gives its servers their memory back. */
#define ORPHAN_GRACE (3 * SECOND)

struct run {
    const char *const *command;
    const char *input;
    int output;
    struct outcome outcome;
};

static uint64_t cpu_time_in(const struct rusage *usage)
{
    return (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * SECOND +
           (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * MICROSECOND;
}

static pid_t spawn(const struct run *run)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, run->input, O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, run->output, STDOUT_FILENO);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    pid_t leader;
    char *const *command = (char *const *)run->command;
    int cause = posix_spawnp(&leader, command[0], &actions, &attributes, command, environ);
    if (cause != 0)
        stop_job("cannot run '%s': %s", command[0], strerror(cause));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return leader;
}

/* Leaves the leader unreaped, so that the number of its group cannot go to another. */
static void await_end_or_stop(pid_t leader, const sigset_t *awaited)
{
    siginfo_t ended = {0};
    while (ended.si_pid != leader && sigwaitinfo(awaited, NULL) != SIGTERM)
        waitid(P_PID, (id_t)leader, &ended, WEXITED | WNOHANG | WNOWAIT);
}

static void kill_orphans(void)
{
    FILE *list = fopen("/proc/thread-self/children", "re");
    if (!list)
        return;
    for (char number[16]; fscanf(list, "%15s", number) == 1;)
        kill((pid_t)strtol(number, NULL, 10), SIGKILL);
    fclose(list);
}

static uint64_t reap_orphans(void)
{
    uint64_t cpu_time = 0;
    uint64_t deadline = clock_now() + ORPHAN_GRACE;
    struct rusage usage;
    for (pid_t orphan; (orphan = wait4(-1, NULL, WNOHANG, &usage)) >= 0;) {
        if (orphan > 0) {
            cpu_time += cpu_time_in(&usage);
            continue;
        }
        if (clock_now() > deadline)
            kill_orphans();
        clock_sleep(2 * MILLISECOND);
    }
    return cpu_time;
}

static void keep(void *data)
{
    struct run *run = data;
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    uint64_t start = clock_now();
    pid_t leader = spawn(run);
    await_end_or_stop(leader, &awaited);
    struct outcome *outcome = &run->outcome;
    outcome->wall_time = clock_now() - start;
    kill(-leader, SIGKILL);
    kill(leader, SIGKILL);

    int status = 0;
    struct rusage usage = {0};
    wait4(leader, &status, 0, &usage);
    outcome->status = shell_status(status);
    outcome->program_cpu_time = cpu_time_in(&usage);
    outcome->peak_bytes = (uint64_t)usage.ru_maxrss * KIB;
    outcome->orphan_cpu_time = reap_orphans();
}

int subreaper_run(const char *const *command, const char *input, int output,
                  struct outcome *outcome, struct error *error)
{
    struct run run = {command, input, output, {0}};
    int status = child_call(keep, &run, sizeof run, SHORT_TEXT("watched '%s'", command[0]), error);
    *outcome = run.outcome;
    return status;
}
