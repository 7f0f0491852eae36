#include "base/log.h"
#include "base/text.h"
#include "commands.h"
#include "install_paths.h"
#include "options/command.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Most commands are programs of their own, so that `farpage run` need not load their libraries. */
static int become_part(int argc, char **argv)
{
    (void)argc;
    char path[PATH_MAX];
    struct error error;
    int status =
        install_paths_locate(PAGER_FROM_BINDIR, SHORT_TEXT("farpage-%s", argv[0]), path, &error);
    argv[0] = path;
    if (status == 0 && execv(path, argv) != 0)
        status = error_set(&error, -errno, "cannot run '%s' (%s): install farpage again", path,
                           strerror(errno));
    return command_exit_status(status, &error);
}

static int refuse_top(int argc, char **argv)
{
    (void)argc, (void)argv;
    log_line(
        LOG_ERROR,
        "this build has no `farpage top`: install ncurses, and build farpage with -Dtop=enabled");
    return EXIT_FARPAGE;
}

static const struct subcommand commands[] = {
    {"run", "Run a program with its heap in far memory", run_command},
    {"slurm", "The same in a Slurm allocation, with servers on its other nodes", become_part},
    {"outside", "From inside a job, run a program that is no part of it", outside_command},
    {"doctor", "Check this machine and the servers, and say how to mend them", become_part},
    {"top", HAVE_TOP ? "Watch your running jobs" : NULL, HAVE_TOP ? become_part : refuse_top},
    {"report", "Summarise a recording, and predict other budgets", become_part},
    {"tune", "Suggest settings for a recorded job", become_part},
    {"keygen", "Write a new key for a pool of memory servers", keygen_command},
    {"pool", "Show or drain memory servers", become_part},
    {0},
};

static const struct command farpage = {
    .name = "farpage",
    .synopsis = "COMMAND [ARGUMENT]...",
    .description = "Lets an unmodified program use more memory than its machine has.",
    .subcommands = commands,
};

int main(int argc, char **argv)
{
    return command_dispatch(&farpage, argc, argv);
}
