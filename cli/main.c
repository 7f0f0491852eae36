#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "install_paths.h"
#include "keygen.h"
#include "outside.h"
#include "run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    const char *help;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"run", "Run a program with its heap in far memory", run_command},
    {"slurm", "The same in a Slurm allocation, with servers on its other nodes", parts_become},
    {"outside", "From inside a job, run a program that is no part of it", outside_command},
    {"doctor", "Check this machine and the servers, and say how to mend them", parts_become},
    {"top", "Watch your running jobs", parts_become},
    {"report", "Summarise a recording, and predict other budgets", parts_become},
    {"tune", "Suggest settings for a recorded job", parts_become},
    {"keygen", "Write a new key for a pool of memory servers", keygen_command},
    {"pool", "Show or drain memory servers", parts_become},
};

static void print_help(FILE *out)
{
    fputs("usage: farpage COMMAND [ARGUMENT]...\n\n"
          "Lets an unmodified program use more memory than its machine has.\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-10s %s\n", commands[i].name, commands[i].help);
    fputs("\nEach command has --help.\n", out);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_FARPAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("farpage " FARPAGE_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    log_line(LOG_ERROR, "unknown command '%s': see `farpage --help`", argv[1]);
    return EXIT_FARPAGE;
}
