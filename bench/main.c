#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "commands.h"
#include "process/child.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    const char *help;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"floor", "What this kernel charges for each step of paging", floor_command},
    {"access", "The cost of a miss under synthetic access patterns", access_command},
    {"policy", "The replacement policy, simulated, against LRU and the optimum", policy_command},
    {"sweep", "Any command, from 100% to 10% local memory", sweep_command},
    {"codes", "Erasure coding on the CPU and the GPU, against Jerasure", codes_command},
    {"calls", "Calls over RDMA: fetched replies against sent ones", calls_command},
    {"queues", "A server's one queue against a queue for each worker", queues_command},
};

static void print_help(void)
{
    puts("usage: farpage-bench COMMAND [FLAG]...\n\n"
         "Measures farpage on this machine, and against your own servers.\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-10s %s\n", commands[i].name, commands[i].help);
    puts("\nEach command has --help.");
}

int main(int argc, char **argv)
{
    log_configure("farpage-bench", LOG_INFO, NULL);
    if (argc < 2) {
        log_line(LOG_ERROR, "no command: see `farpage-bench --help`");
        return EXIT_FARPAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("farpage-bench " FARPAGE_VERSION);
        return EXIT_SUCCESS;
    }
    children_end_on_signal();
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    log_line(LOG_ERROR, "unknown command '%s': see `farpage-bench --help`", argv[1]);
    return EXIT_FARPAGE;
}
