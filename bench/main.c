#include "base/log.h"
#include "commands.h"
#include "options/command.h"
#include "process/child.h"

static const struct subcommand commands[] = {
    {"floor", "What this kernel charges for each step of paging", floor_command},
    {"access", "The cost of a miss under synthetic access patterns", access_command},
    {"policy", "The replacement policy, simulated, against LRU and the optimum", policy_command},
    {"sweep", "Any command, from 100% to 10% local memory", sweep_command},
    {"codes", "Erasure coding on the CPU and the GPU, against Jerasure", codes_command},
    {"calls", "Calls over RDMA: fetched replies against sent ones", calls_command},
    {"queues", "A server's one queue against a queue for each worker", queues_command},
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
