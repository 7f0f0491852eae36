/* The pager's process. `farpage run` or the shim starts it; users never do. */

#include "attach/join/launch.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "base/stop.h"
#include "contract/job_stop.h"
#include "contract/procfs.h"
#include "job/attach_listener.h"
#include "job/coredump/cores.h"
#include "job/footprint/footprint.h"
#include "job/inherited_limits.h"
#include "job/kernel_check.h"
#include "job/seccomp_watch.h"
#include "job/state/members.h"
#include "job/state/stderr_relay.h"
#include "job/status/recorder.h"
#include "job/status/statistics.h"
#include "job/status/status_socket.h"
#include "pager/kernel/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

/* A process in the middle of an exec shows neither its lock nor its environment for a moment. */
#define EXEC_GAP (20 * MILLISECOND)
#define LONGEST_RECOUNT (500 * MILLISECOND)
#define SERVERS_ASSIGNMENT SERVERS_VARIABLE "="

static struct job job;
static _Atomic bool is_ready;

/* The list of a job that no launcher began may still be in a pipe. */
static struct {
    char assignment[sizeof SERVERS_ASSIGNMENT + ADDRESS_LIST_TEXT_BYTES];
    int status;
    struct error error;
} piped;

/* The variable stays as it is, since the job's processes compare theirs with it. */
static void read_piped_servers(void)
{
    const char *text = getenv(SERVERS_VARIABLE);
    char *room = piped.assignment + strlen(SERVERS_ASSIGNMENT);
    piped.status = address_list_capture(&text, room, &piped.error);
    if (text == room)
        memcpy(piped.assignment, SERVERS_ASSIGNMENT, sizeof SERVERS_ASSIGNMENT - 1);
}

static int load_settings(struct error *error)
{
    *error = piped.error;
    const char *assignments[] = {piped.assignment[0] ? piped.assignment : NULL, NULL};
    return piped.status < 0 ? piped.status : settings_load_with(&job.settings, assignments, error);
}

/* Slurm, systemd and terminals signal everyone while the program may still have work to save. */
static void stand_apart(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGSEGV);
    sigdelset(&signals, SIGBUS);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    setpgid(0, 0);

    close_range(READY_DESCRIPTOR + 1, ~0U, 0);
    int null = open("/dev/null", O_RDWR);
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
        if (standard != STDERR_FILENO || fcntl(standard, F_GETFD) < 0)
            dup2(null, standard);
    if (null > STDERR_FILENO)
        close(null);
}

__attribute__((noreturn)) static void refuse(const struct refusal *refusal)
{
    if (refusal->limit == LIMIT_NONE && !getenv(DISCREET_VARIABLE))
        log_line(LOG_ERROR, "%s", refusal->error.text);
    _exit(write(READY_DESCRIPTOR, refusal, sizeof *refusal) > 0 ? EXIT_FARPAGE : EXIT_FAILURE);
}

static void announce_stop(const char *text)
{
    if (!is_ready) {
        struct refusal refusal = {.limit =
                                      inherited_limits_find_lack(errno == ENOMEM ? -ENOMEM : 0)};
        refusal.status = error_set(&refusal.error, -EIO, "%s", text);
        refuse(&refusal);
    }
    log_line(LOG_ERROR, "%s", text);
    bool heard = stderr_relay_was_heard();
    cores_abandon();
    statistics_write(job.pager, job.first_process);
    pager_leave_stop_message(job.pager, text, heard);
    /* The pager may have no descriptor left, so this thread takes a table of its own. */
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE);
    job_stop_members(&job.ticket);
}

static int issue_ticket(struct error *error)
{
    if (getrandom(&job.ticket, sizeof job.ticket, 0) != sizeof job.ticket)
        return error_set(error, -EIO, "the kernel gives no random bytes");
    job.ticket.version = CONTRACT_VERSION;
    ticket_note_settings(&job.ticket, environ);
    job.ticket.pager_pid = getpid();
    job.ticket.pager_start_time = process_stat(getpid()).id.start_time;
    job.ticket.starter = process_stat(job.first_process).id;
    job.ticket.starter_kind = getenv(DISCREET_VARIABLE)     ? STARTER_REGIONS
                              : getenv(FIRST_WORD_VARIABLE) ? STARTER_LAUNCHER
                                                            : STARTER_PROGRAM;
    ticket_nest(&job.ticket, getenv(OUTER_VARIABLE));
    job.ticket.quiet = job.settings.log < LOG_WARN;
    job.ticket.wants_stats = job.settings.stats[0] || job.settings.record[0];
    if (member_file_create(&job.ticket) < 0)
        return error_set(error, -errno, "cannot create a memfd");
    seccomp_watch_open(&job.ticket);
    return 0;
}

static void warn_of_strict_overcommit(void)
{
    if (procfs_read_digit("/proc/sys/vm/overcommit_memory") == '2')
        log_line(LOG_WARN, "vm.overcommit_memory is 2, so the kernel will refuse the job more "
                           "memory than this machine has; an administrator can set it to 0");
}

static int start(struct error *error)
{
    log_configure("farpage", job.settings.log, stderr_relay_write);
    settings_warn_of_unknown_variables();
    const char *program = getenv(PROGRAM_VARIABLE);
    if (program && !job.settings.job_name[0])
        snprintf(job.settings.job_name, sizeof job.settings.job_name, "%s", program);
    if (chdir("/") != 0)
        return error_set(error, -errno, "cannot leave the working directory");

    job.device = device_open(error);
    int status = job.device < 0 ? job.device : issue_ticket(error);
    if (status == 0)
        status = pager_open(&job.settings, &job.pager, error);
    if (status == 0)
        status = attach_listener_open(&job, error);
    return status < 0 ? status : recorder_open(&job, error);
}

/* The starter closes its end once it is in the member file. */
static void hand_over_ticket(void)
{
    if (write(READY_DESCRIPTOR, &job.ticket, sizeof job.ticket) == sizeof job.ticket)
        poll(&(struct pollfd){.fd = READY_DESCRIPTOR}, 1, -1);
    close(READY_DESCRIPTOR);
}

static void await_end_of_job(void)
{
    int member_file = job.ticket.member_file_descriptor;
    for (uint64_t pause = MILLISECOND;; pause = min_u64(2 * pause, LONGEST_RECOUNT)) {
        member_file_await_no_lock(member_file);
        if (member_file_is_empty(member_file, &job.ticket)) {
            seccomp_watch_check(false);
            /* Whoever waited for the last process will want them at once. */
            statistics_write(job.pager, job.first_process);
            recorder_conclude();
            clock_sleep(EXEC_GAP);
            if (member_file_is_empty(member_file, &job.ticket) && attach_listener_try_close())
                return;
            pause = MILLISECOND;
        }
        clock_sleep(pause);
    }
}

static void serve_job(void *unused)
{
    (void)unused;
    command_read(job.first_process, job.command);
    stderr_relay_open(job.first_process);
    log_configure("farpage", LOG_WARN, stderr_relay_write);
    stop_configure(announce_stop);

    struct refusal refusal = {0};
    refusal.status = load_settings(&refusal.error);
    if (refusal.status < 0)
        refuse(&refusal);
    refusal.status = start(&refusal.error);
    refusal.limit = inherited_limits_find_lack(refusal.status);
    if (refusal.status < 0 || refusal.limit != LIMIT_NONE)
        refuse(&refusal);
    warn_of_strict_overcommit();
    log_line(LOG_INFO, "pager %d serves the job, with a budget of %s", getpid(),
             SIZE_TEXT((uint64_t)job.pager->budget.granted * PAGE_BYTES));

    footprint_open(&job);
    status_socket_open(&job);
    is_ready = true;
    hand_over_ticket();
    await_end_of_job();
    stop_wait_if_begun();
    statistics_write(job.pager, job.first_process);
    recorder_close();
    status_socket_close();
    footprint_close();
    pager_close(job.pager);
}

int main(int argc, char **argv)
{
    const char *starter = getenv(STARTER_VARIABLE);
    if (argc != 1 || !starter) {
        log_line(LOG_ERROR, "%s is started by `farpage run`, not by hand", argv[0]);
        return EXIT_FARPAGE;
    }
    job.first_process = (pid_t)strtol(starter, NULL, 10);
    read_piped_servers(); /* While it still has the descriptors, and hears Ctrl-C. */
    stand_apart();
    inherited_limits_adapt(serve_job);
    return EXIT_SUCCESS;
}
