#include "commands.h"

#include "attach/join/environment.h"
#include "attach/join/launch.h"
#include "base/text.h"
#include "contract/job_stop.h"
#include "contract/message.h"
#include "install_paths.h"
#include "options/command.h"
#include "settings/settings.h"
#include "settings/table.h"
#include "supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct command run = {
    .name = "farpage run",
    .synopsis = "[FLAG]... [--] PROGRAM [ARGUMENT]...",
    .description = "Runs PROGRAM and its descendants within one budget of local memory, and keeps\n"
                   "the rest of their heaps on memory servers. What no server takes goes to an\n"
                   "encrypted file on this machine's disk.",
    .epilogue = "The status is the program's, 128+N after signal N, 126 or 127 if it cannot be\n"
                "started, and 125 if farpage refused or stopped the job.",
    .exported = settings_table, /* Variables are how settings reach the pager. */
    .no_program = "no program to run: name it last, as in `farpage run -m 1G -- python3 job.py`",
};

static int locate_shim(char path[PATH_MAX], struct error *error)
{
    static char found[PATH_MAX];
    int status = install_paths_locate(LIBDIR_FROM_BINDIR, SHIM_NAME, found, error);
    if (status == 0 && (!realpath(found, path) || strpbrk(path, ":;")))
        return error_set(error, -EINVAL,
                         "the loader cannot preload '%s': install farpage under a path without a "
                         "colon or a semicolon",
                         found);
    return status;
}

static int start_job(const char *program, int first_word, struct ticket *ticket,
                     struct error *error)
{
    static char path[PATH_MAX];
    int status = install_paths_locate(PAGER_FROM_BINDIR, "farpage-pager", path, error);
    setenv(FIRST_WORD_VARIABLE, SHORT_TEXT("%d", first_word), 1);
    setenv(PROGRAM_VARIABLE, basename(program), 1);
    if (status == 0)
        status = launch_pager(path, NULL, false, ticket, error);
    unsetenv(PROGRAM_VARIABLE);
    unsetenv(FIRST_WORD_VARIABLE);
    return status;
}

static enum program_kind warn_if_out_of_reach(const char *program)
{
    static char found[PATH_MAX];
    char warning[MESSAGE_TEXT_BYTES];
    const char *path = inspect_search(program, found);
    enum program_kind kind =
        path ? inspect_program(AT_FDCWD, path, warning, sizeof warning) : PROGRAM_PAGED;
    if (kind != PROGRAM_PAGED)
        log_line(LOG_WARN, "%s", warning);
    return kind;
}

/* It takes no process of the program's either. */
__attribute__((noreturn)) static void run_without_job(char **command, const char *cause)
{
    char warning[MESSAGE_TEXT_BYTES];
    inspect_word_warning(command[0], cause, warning, sizeof warning);
    if (!launch_is_quiet())
        log_line(LOG_WARN, "%s", warning);
    become_command(command);
}

struct program {
    char **command;
    pid_t pager;
    bool *interrupted;
};

static int supervise_in(char *const environment[], const void *context)
{
    const struct program *program = context;
    char **own = environ;
    environ = (char **)environment;
    int status = supervise(program->command, 0, program->pager, program->interrupted);
    environ = own;
    return status;
}

/* Has the statistics written. False if the pager has failed. */
static bool collect_report(const struct ticket *ticket, int program_status)
{
    struct message report = {.kind = MESSAGE_REPORT, .exit_status = program_status};
    int socket = message_connect(ticket);
    if (socket < 0 || message_greet(socket, ticket, &report, NULL) != 0)
        return false;
    if (!ticket->quiet && isatty(STDERR_FILENO))
        fprintf(stderr, "%s\n", report.text);
    return true;
}

/* A pager that stopped the job has said why, and has left no member to find. */
static int stop_after_pager(const struct ticket *ticket)
{
    int status = 0;
    job_stop_await_turn(ticket);
    job_stop_members(ticket);
    waitpid(ticket->pager_pid, &status, 0);
    if (WIFSIGNALED(status))
        log_line(LOG_ERROR, PAGER_DIED_TEXT ": %s",
                 WTERMSIG(status) == SIGSYS ? "a seccomp filter killed it"
                                            : strsignal(WTERMSIG(status)));
    return EXIT_FARPAGE;
}

int run_command(int argc, char **argv)
{
    struct error error;
    struct ticket ticket = {0};
    int first = command_parse(&run, argc, argv, NULL, &error);
    if (first <= 0)
        return command_exit_status(first, &error);
    static char shim[PATH_MAX];
    int status = address_list_capture_variable(&error);
    if (status == 0)
        status = locate_shim(shim, &error);
    if (status == 0)
        status = start_job(argv[first], 1 + first, &ticket, &error);
    if (status == LAUNCH_NO_ROOM)
        run_without_job(argv + first, error.text);
    if (status < 0)
        return command_exit_status(status, &error);

    log_configure("farpage", ticket.quiet ? LOG_ERROR : LOG_WARN, NULL);
    static char entry[TICKET_ENTRY_BYTES];
    ticket_format(&ticket, entry);
    putenv(entry);
    bool interrupted = false;
    status = environment_adapt(environ, &(struct job_marks){shim, entry},
                               warn_if_out_of_reach(argv[first]), supervise_in,
                               &(struct program){argv + first, ticket.pager_pid, &interrupted});
    if (!collect_report(&ticket, status))
        return stop_after_pager(&ticket);
    if (interrupted)
        die_of_interrupt();
    return status;
}
