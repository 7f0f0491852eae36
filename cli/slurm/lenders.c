#include "lenders.h"

#include "base/quantity.h"
#include "base/text.h"
#include "base/units.h"
#include "net/wire/endpoint.h"
#include "net/wire/peer.h"
#include "spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STOP_TIMEOUT (10 * SECOND)

/* Resolved here, because on the node itself its name often stands for a loopback address. */
static int choose_terms(struct lender *lender, const struct node *node,
                        const struct lending_plan *plan, struct error *error)
{
    const char *suffix = plan->node_suffix;
    struct address address = {0};
    union endpoint found[MAX_ENDPOINTS];
    snprintf(address.host, sizeof address.host, "%.200s%.55s", suffix ? node->name : node->address,
             suffix ? suffix : "");
    int count = endpoint_resolve(&address, found, error);
    if (count < 0)
        return error_set(error, count, "cannot find node %s at '%s' (%s): correct %s", node->name,
                         address.host, error->text,
                         suffix ? "--node-suffix" : "its NodeAddr, or give --node-suffix");
    endpoint_format(&found[0], lender->listen);

    lender->capacity = plan->capacity ? plan->capacity : safe_part_of(node->memory);
    if (node->memory && plan->capacity >= node->memory)
        return error_set(error, -ERANGE,
                         "--capacity '%s': the job has only %s on %s, and the server needs some "
                         "for itself; lower it, or raise Slurm's --mem",
                         SIZE_TEXT(plan->capacity), SIZE_TEXT(node->memory), node->name);
    return 0;
}

/* After a failure this process is about to end, which closes the pipes. */
static int start_lender(struct lender *lender, const char *job_id, const struct node *node,
                        const struct lending_plan *plan)
{
    /* clang-format off */
    const char *command[] = {
        "srun", "--quiet", "--job-name=farpage-memserver", "--jobid", job_id,
        "--nodelist", node->name, "--nodes=1", "--ntasks=1",
        /* It may use all that the job has there, and keeps none of it from other steps. */
        "--overlap", "--mem=0", "--gres=none",
        "--mpi=none", "--chdir=/", "--export=ALL",
        plan->program, "--captive", "--listen", lender->listen,
        lender->capacity ? SHORT_TEXT("--capacity=%" PRIu64, lender->capacity) : NULL, NULL};
    /* clang-format on */
    int input[2];
    int output[2];
    if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0)
        return -errno;
    int status = pool_key_write(input[1], &plan->key);
    if (status < 0)
        return status;
    lender->srun = spawn_detached(command, input[0], output[1]);
    close(input[0]);
    close(output[1]);
    lender->lifeline = input[1];
    lender->output = output[0];
    return lender->srun;
}

static int explain_silence(int status, const struct node *node, const struct lending_plan *plan,
                           struct error *error)
{
    if (status == -ETIMEDOUT)
        return error_set(error, status,
                         "the server on %s was not ready within %s: check the node with `sinfo`, "
                         "or raise --start-timeout",
                         node->name, DURATION_TEXT(plan->start_timeout));
    return error_set(error, status,
                     "the server on %s did not start: see the lines above, and check that the "
                     "node has '%.300s'",
                     node->name, plan->program);
}

int lenders_start(struct lenders *lenders, const struct allocation *allocation,
                  const struct lending_plan *plan, struct error *error)
{
    const struct node *nodes = allocation->nodes;
    lenders->count = 0;
    for (size_t i = 0; i < allocation->count; i++) {
        int status = choose_terms(&lenders->items[i], &nodes[i], plan, error);
        if (status < 0)
            return status;
    }
    for (size_t i = 0; i < allocation->count; i++) {
        int status = start_lender(&lenders->items[i], allocation->job_id, &nodes[i], plan);
        if (status < 0)
            return error_set(error, status, "cannot start srun for %s: %s", nodes[i].name,
                             strerror(-status));
        lenders->count++;
    }
    struct deadline deadline = deadline_after(plan->start_timeout);
    for (size_t i = 0; i < lenders->count; i++) {
        int status = peer_await_listening(lenders->items[i].output, &deadline,
                                          &lenders->items[i].address, error);
        if (status < 0)
            return explain_silence(status, &nodes[i], plan, error);
    }
    return 0;
}

void lenders_stop(struct lenders *lenders)
{
    for (size_t i = 0; i < lenders->count; i++)
        close(lenders->items[i].lifeline);
    struct deadline deadline = deadline_after(STOP_TIMEOUT);
    for (size_t i = 0; i < lenders->count; i++) {
        const struct lender *lender = &lenders->items[i];
        /* srun answers this by killing its step. */
        if (deadline_poll(&deadline, lender->srun, POLLIN) < 0)
            syscall(SYS_pidfd_send_signal, lender->srun, SIGTERM, NULL, 0);
    }
}
