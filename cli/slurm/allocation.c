#include "allocation.h"

#include "base/text.h"
#include "base/units.h"
#include "settings/hostlist.h"
#include "spawn.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Nodes on which the job has the same resources. */
struct group {
    struct allocation *allocation;
    uint64_t memory;
};

/* What follows `key` in one of scontrol's lines, or "". */
static const char *value_of(const char *line, const char *key)
{
    const char *found = strstr(line, key);
    return found ? found + strlen(key) : "";
}

static void copy_word(char word[HOST_BYTES], const char *text)
{
    snprintf(word, HOST_BYTES, "%.*s", (int)strcspn(text, " "), text);
}

static int refuse_size(struct error *error)
{
    return error_set(error, -E2BIG,
                     "a job can use %d servers, and this allocation has more other nodes: ask "
                     "for --nodes %d at most",
                     MAX_SERVERS, MAX_SERVERS + 1);
}

/* A batch job inherits the variables of the step that submitted it, so Slurm has the last word. */
static int refuse_many_tasks(const char *job_id, struct error *error)
{
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
    const char *step_id = getenv("SLURM_STEP_ID");
    if (!tasks || !step_id || strcmp(tasks, "1") == 0)
        return 0;
    const char *command[] = {"scontrol", "show", "step", SHORT_TEXT("%s.%s", job_id, step_id),
                             NULL};
    char *text = spawn_and_capture(command);
    bool is_running = text && strstr(text, "StepId=");
    free(text);
    return is_running ? error_set(error, -EINVAL,
                                  "srun has started `farpage slurm` once for each of %.20s tasks: "
                                  "run it without srun, in a batch script or under salloc",
                                  tasks)
                      : 0;
}

static int add_node(const char *name, void *context, struct error *error)
{
    const struct group *group = context;
    struct allocation *allocation = group->allocation;
    if (allocation->count == COUNT_OF(allocation->nodes))
        return refuse_size(error);
    struct node *node = &allocation->nodes[allocation->count++];
    *node = (struct node){.memory = group->memory};
    copy_word(node->name, name);
    return 0;
}

/* `line` is the rest of one such as `Nodes=n[1-3] CPU_IDs=0-1 Mem=1024 GRES=`. */
static int add_group(char *line, struct allocation *allocation, struct error *error)
{
    struct group group = {allocation, strtoull(value_of(line, " Mem="), NULL, 10) * MIB};
    int status = 0;
    for (char *list = strsep(&line, " "); list && status == 0;)
        status = hostlist_expand(hostlist_take_item(&list), COUNT_OF(allocation->nodes), add_node,
                                 &group, error);
    return status == -E2BIG ? refuse_size(error) : status;
}

/* The number of an array's last job also stands for the whole array, so others may be shown. */
static int list_nodes(struct allocation *allocation, struct error *error)
{
    const char *command[] = {"scontrol", "--details", "show", "job", allocation->job_id, NULL};
    char *text = spawn_and_capture(command);
    if (!text)
        return error_set(error, -EIO,
                         "scontrol cannot show job %s (SLURM_JOB_ID): run this inside a job "
                         "that has not ended, with Slurm's commands at hand",
                         allocation->job_id);
    int status = 0;
    char shown_id[HOST_BYTES] = "";
    bool is_running = false;
    for (char *rest = text; rest && status == 0;) {
        char *line = strsep(&rest, "\n");
        line += strspn(line, " ");
        char *key = strsep(&line, "=");
        if (line && strcmp(key, "JobId") == 0)
            copy_word(shown_id, line);
        if (!line || strcmp(shown_id, allocation->job_id) != 0)
            continue;
        if (strcmp(key, "JobState") == 0)
            is_running = strncmp(line, "RUNNING", strlen("RUNNING")) == 0;
        if (strcmp(key, "Nodes") == 0 && is_running)
            status = add_group(line, allocation, error);
    }
    free(text);
    if (status == 0 && allocation->count == 0)
        return error_set(error, -ESRCH,
                         "job %s (SLURM_JOB_ID) is not running: get a new allocation",
                         allocation->job_id);
    return status;
}

static bool is_this_host(const char *host)
{
    char own[HOST_BYTES] = "";
    gethostname(own, sizeof own - 1);
    size_t length = strcspn(own, ".");
    return length == strcspn(host, ". ") && strncmp(own, host, length) == 0;
}

/* Fills in the addresses. `*own` stays NULL on a login node, where salloc may leave its shell. */
static int locate_nodes(struct allocation *allocation, struct node **own, struct error *error)
{
    char names[COUNT_OF(allocation->nodes) * HOST_BYTES + 1] = "";
    for (size_t i = 0; i < allocation->count; i++)
        sprintf(strchr(names, '\0'), "%s%s", i ? "," : "", allocation->nodes[i].name);
    const char *command[] = {"scontrol", "--oneliner", "show", "node", names, NULL};
    char *text = spawn_and_capture(command);
    if (!text)
        return error_set(error, -EIO,
                         "scontrol cannot show the nodes %.200s: ask an administrator whether "
                         "PrivateData hides them",
                         names);

    const char *own_name = getenv("SLURMD_NODENAME");
    for (char *rest = text; rest;) {
        const char *line = strsep(&rest, "\n");
        char name[HOST_BYTES];
        copy_word(name, value_of(line, "NodeName="));
        for (struct node *node = allocation->nodes; node < allocation->nodes + allocation->count;
             node++) {
            if (strcmp(node->name, name) != 0)
                continue;
            copy_word(node->address, value_of(line, " NodeAddr="));
            if (own_name ? strcmp(own_name, name) == 0
                         : !*own && is_this_host(value_of(line, " NodeHostName=")))
                *own = node;
        }
    }
    free(text);
    return 0;
}

int allocation_survey(struct allocation *allocation, struct error *error)
{
    const char *job_id = getenv("SLURM_JOB_ID");
    if (!job_id || !*job_id)
        return error_set(error, -EINVAL,
                         "this is not a Slurm allocation: run it in a script for `sbatch --nodes "
                         "2` or under `salloc --nodes 2`, or use `farpage run --servers`");
    if (job_id[strspn(job_id, "0123456789")] != '\0')
        return error_set(error, -EINVAL, "SLURM_JOB_ID '%.80s': expected the number of a job",
                         job_id);
    *allocation = (struct allocation){.job_id = job_id};
    struct node *own = NULL;
    int status = refuse_many_tasks(job_id, error);
    if (status == 0)
        status = list_nodes(allocation, error);
    if (status == 0)
        status = locate_nodes(allocation, &own, error);
    if (status < 0)
        return status;

    if (own) {
        allocation->own_memory = own->memory;
        const struct node *last = &allocation->nodes[--allocation->count];
        memmove(own, own + 1, (size_t)(last - own) * sizeof *own);
    }
    if (allocation->count == 0)
        return error_set(error, -EINVAL,
                         "job %s has only this node, so none can lend memory: ask for --nodes 2 "
                         "or more",
                         job_id);
    return allocation->count > MAX_SERVERS ? refuse_size(error) : 0;
}
