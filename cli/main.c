#include "base/log.h"
#include "commands.h"
#include "install_paths.h"
#include "options/command.h"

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
    {"slurm", "The same in a Slurm allocation, with servers on its other nodes", parts_become},
    {"outside", "From inside a job, run a program that is no part of it", outside_command},
    {"doctor", "Check this machine and the servers, and say how to mend them", parts_become},
    {"top", HAVE_TOP ? "Watch your running jobs" : NULL, HAVE_TOP ? parts_become : refuse_top},
    {"report", "Summarise a recording, and predict other budgets", parts_become},
    {"tune", "Suggest settings for a recorded job", parts_become},
    {"keygen", "Write a new key for a pool of memory servers", keygen_command},
    {"pool", "Show or drain memory servers", parts_become},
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
