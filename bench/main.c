#include "base/log.h"
#include "commands.h"
#include "process/child.h"

#include <string.h>

static const struct benchmark *const benchmarks[] = {
    &access_benchmark, &calls_benchmark,  &codes_benchmark, &floor_benchmark,
    &policy_benchmark, &queues_benchmark, &sweep_benchmark,
};

static int run(int argc, char **argv)
{
    const struct benchmark *const *each = benchmarks;
    while (strcmp(strchr((*each)->command.name, ' ') + 1, argv[0]) != 0)
        each++;
    return benchmark_run(*each, argc, argv);
}

static const struct subcommand commands[] = {
    {"floor", "What this kernel charges for each step of paging", run},
    {"access", "The cost of a miss under synthetic access patterns", run},
    {"policy", "The replacement policy, simulated, against LRU and the optimum", run},
    {"sweep", "Any command, from 100% to 10% local memory", run},
    {"codes", "Erasure coding on the CPU and the GPU, against Jerasure", run},
    {"calls", "Calls over RDMA: fetched replies against sent ones", run},
    {"queues", "A server's one queue against a queue for each worker", run},
    {0},
};

static const struct command bench = {
    .name = "farpage-bench",
    .synopsis = "COMMAND [FLAG]...",
    .description = "Measures farpage on this machine, and against your own servers.",
    .subcommands = commands,
};

int main(int argc, char **argv)
{
    log_configure("farpage-bench", LOG_INFO, NULL);
    children_end_on_signal();
    return command_dispatch(&bench, argc, argv);
}
