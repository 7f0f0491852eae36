#include "run.h"

#include "attach/inspect.h"
#include "attach/launch.h"
#include "base/settings.h"
#include "contract/job_stop.h"
#include "contract/message.h"
#include "flags.h"
#include "parts.h"
#include "supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHIM_NAME "libfarpage-preload.so"

static void print_help(void)
{
    puts("usage: farpage run [FLAG]... [--] PROGRAM [ARGUMENT]...\n\n"
         "Runs PROGRAM and its descendants within one budget of local memory, and keeps\n"
         "the rest of their heaps on memory servers. With no servers, the embedded store\n"
         "keeps it compressed in this machine's memory, and saves only what compression\n"
         "or --store-numa-node gives.\n");
    settings_print_help(stdout);
    puts("\nThe status is the program's, 128+N after signal N, 126 or 127 if it cannot be\n"
         "started, and 125 if farpage refused or stopped the job.");
}

static void append_to_list(const char *variable, const char *item)
{
    const char *list = getenv(variable);
    char *longer;
    if (asprintf(&longer, "%s%s%s", list ? list : "", list && *list ? ":" : "", item) < 0)
        abort();
    setenv(variable, longer, 1);
    free(longer);
}

/* Last, so that other preloaded libraries' calls pass through the shim as the program's do. */
static int preload_shim(struct error *error)
{
    char found[PATH_MAX];
    char path[PATH_MAX];
    int status = parts_locate(LIBDIR_FROM_BINDIR, SHIM_NAME, found, error);
    if (status < 0)
        return status;
    if (!realpath(found, path) || strpbrk(path, ":;"))
        return error_set(error, -EINVAL,
                         "the loader cannot preload '%s': install farpage under a path without a "
                         "colon or a semicolon",
                         found);
    /* LD_PRELOAD cannot hold a space, but the search path can. */
    if (strchr(path, ' ')) {
        *strrchr(path, '/') = '\0';
        append_to_list("LD_LIBRARY_PATH", path);
        append_to_list("LD_PRELOAD", SHIM_NAME);
    } else {
        append_to_list("LD_PRELOAD", path);
    }
    return 0;
}

static int start_job(const char *program, int first_word, struct ticket *ticket,
                     struct error *error)
{
    static char entry[TICKET_ENTRY_BYTES];
    char path[PATH_MAX];
    int status = parts_locate(PAGER_FROM_BINDIR, "farpage-pager", path, error);
    char number[16];
    snprintf(number, sizeof number, "%d", first_word);
    setenv(FIRST_WORD_VARIABLE, number, 1);
    setenv(PROGRAM_VARIABLE, basename(program), 1);
    if (status == 0)
        status = launch_pager(path, false, ticket, error);
    unsetenv(PROGRAM_VARIABLE);
    unsetenv(FIRST_WORD_VARIABLE);
    if (status == 0)
        status = preload_shim(error);
    if (status < 0)
        return status;
    ticket_format(ticket, entry);
    putenv(entry);
    return 0;
}

static void warn_if_out_of_reach(const char *program)
{
    char found[PATH_MAX];
    char warning[MESSAGE_TEXT_BYTES];
    const char *path = inspect_search(program, found);
    if (path && inspect_program(AT_FDCWD, path, warning, sizeof warning))
        log_line(LOG_WARN, "%s", warning);
}

/* Has the statistics written. False if the pager has failed. */
static bool collect_report(const struct ticket *ticket)
{
    struct message report = {.kind = MESSAGE_REPORT};
    int socket = message_connect(ticket);
    if (socket >= 0 && message_greet(socket, ticket, &report, NULL) == 0) {
        if (!ticket->quiet && isatty(STDERR_FILENO))
            fprintf(stderr, "%s\n", report.text);
        return true;
    }
    return false;
}

/* A pager that stopped the job has said why, and has left no member to find. */
static int stop_after_pager(const struct ticket *ticket)
{
    int status = 0;
    job_stop_await_turn(ticket);
    job_stop_members(ticket);
    waitpid(ticket->pager_pid, &status, 0);
    if (WIFSIGNALED(status))
        log_line(LOG_ERROR, PAGER_DIED_TEXT ": %s", strsignal(WTERMSIG(status)));
    return EXIT_FARPAGE;
}

int run_command(int argc, char **argv)
{
    struct error error;
    struct ticket ticket = {0};
    int first = flags_export(argc, argv, &error);
    if (first == 0) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (first == argc)
        first =
            error_set(&error, -EINVAL,
                      "no program to run: name it last, as in `farpage run -m 1G -- sort big.txt`");
    if (first < 0 || start_job(argv[first], 1 + first, &ticket, &error) < 0) {
        if (error.text[0])
            log_line(LOG_ERROR, "%s", error.text);
        return EXIT_FARPAGE;
    }

    log_configure("farpage", ticket.quiet ? LOG_ERROR : LOG_WARN, NULL);
    warn_if_out_of_reach(argv[first]);
    bool interrupted = false;
    int status = supervise(argv + first, ticket.pager_pid, &interrupted);
    if (!collect_report(&ticket))
        return stop_after_pager(&ticket);
    if (interrupted)
        die_of_interrupt();
    return status;
}
