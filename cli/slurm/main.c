/* `farpage slurm`: `farpage run`, with servers that last as long as the command. */

#include "../install_paths.h"
#include "../supervise.h"
#include "base/text.h"
#include "base/units.h"
#include "lenders.h"
#include "options/command.h"
#include "settings/headroom.h"
#include "settings/settings.h"
#include "settings/table.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BUDGET_VARIABLE "FARPAGE_LOCAL_MEMORY"
#define KEY_VARIABLE "FARPAGE_KEY_FILE"

static const struct option_spec options[] = {
    {"capacity", "SIZE", "What each server lends",
     .default_help = "3/4 of the job's memory on its node",
     .variable = "FARPAGE_MEMSERVER_CAPACITY", .type = OPTION_SIZE, INTO(lending_plan, capacity),
     .least = 1, .advice = "give more than zero"},
    {"node-suffix", "TEXT", "Reach a node by its name and this, such as -ib",
     .default_help = "by its NodeAddr", .type = OPTION_TEXT, INTO(lending_plan, node_suffix)},
    {"start-timeout", "DURATION", "How long the servers may take to start", "2min",
     .type = OPTION_DURATION, INTO(lending_plan, start_timeout), .least = 1,
     .advice = "give more than zero"},
    {0},
};

static const struct command slurm = {
    .name = "farpage slurm",
    .synopsis = "[FLAG]... [--] PROGRAM [ARGUMENT]...",
    .description =
        "Inside a Slurm allocation, starts a memory server with a fresh key on each other\n"
        "node, runs PROGRAM here against them, and stops them however it ends.",
    .epilogue = "The status is that of `farpage run`.",
    .options = options,
    .exported = settings_table,
    .unlisted = WORDS("servers", "key-file"),
    .no_program = "no program to run: name it last, as in `farpage slurm -m 1G -- python3 job.py`",
};

/* `farpage tune` names the servers that it measured. Only its choice of transport carries over. */
static const char *forget_inherited_pool(void)
{
    static struct address_list servers;
    struct error unused;
    const char *list = getenv(SERVERS_VARIABLE);
    bool wants_tcp = list && address_list_parse(list, &servers, &unused) == 0;
    for (size_t i = 0; wants_tcp && i < servers.count; i++)
        wants_tcp = servers.items[i].transport == TRANSPORT_TCP;
    unsetenv(SERVERS_VARIABLE);
    unsetenv(KEY_VARIABLE);
    return wants_tcp ? "tcp://" : "";
}

/* Where no cgroup holds the job to its share, the pager's own default would take the whole node. */
static void export_default_budget(uint64_t share)
{
    struct headroom *headroom;
    if (option_getenv(BUDGET_VARIABLE) || share == 0 || headroom_open("", &headroom) < 0)
        return;
    const char *budget = SHORT_TEXT("%" PRIu64, max_u64(safe_part_of(share), MIN_LOCAL_MEMORY));
    if (headroom_measure(headroom).free > share)
        setenv(BUDGET_VARIABLE, budget, 1);
    headroom_close(headroom);
}

/* Before any step starts, and so with stand-ins for the servers, of which only the count tells. */
static int check_settings(const struct allocation *allocation, struct error *error)
{
    static struct settings settings;
    return settings_load_with(
        &settings, (const char *[]){SHORT_TEXT("servers=node[1-%zu]", allocation->count), NULL},
        error);
}

/* The path is absolute, and as the other nodes would spell it. */
static int locate(const char *relative, const char *name, char path[PATH_MAX], struct error *error)
{
    char found[PATH_MAX];
    int status = install_paths_locate(relative, name, found, error);
    if (status == 0 && !realpath(found, path))
        return error_set(error, -errno, "cannot follow '%.400s': %s", found, strerror(errno));
    return status;
}

/* The file has no name on any disk, and goes with this process. */
static int export_new_key(struct pool_key *key, struct error *error)
{
    int file = memfd_create("farpage-key", MFD_CLOEXEC);
    int status = file < 0 ? -errno : pool_key_write_new(file, key);
    if (status < 0)
        return error_set(error, status, "cannot make a key: %s", strerror(-status));
    setenv(KEY_VARIABLE, SHORT_TEXT("/proc/%d/fd/%d", getpid(), file), 1);
    return 0;
}

static void export_servers(const struct lenders *lenders, const char *scheme)
{
    char list[MAX_SERVERS * (sizeof ",tcp://" + ADDRESS_TEXT_BYTES)] = "";
    for (size_t i = 0; i < lenders->count; i++) {
        char address[ADDRESS_TEXT_BYTES];
        sprintf(strchr(list, '\0'), "%s%s%s", i ? "," : "", scheme,
                address_format(&lenders->items[i].address, address));
    }
    setenv(SERVERS_VARIABLE, list, 1);
}

/* See unpaged.sh. */
static void put_first_on_path(const char *directory)
{
    const char *path = getenv("PATH");
    char *longer;
    if (asprintf(&longer, "%s:%s", directory, path ? path : "/bin:/usr/bin") < 0)
        abort();
    setenv("PATH", longer, 1);
    free(longer);
}

static int run_program(char *launcher, int count, char **words, bool *interrupted)
{
    char *command[count + 4];
    command[0] = launcher;
    command[1] = "run";
    command[2] = "--";
    memcpy(command + 3, words, ((size_t)count + 1) * sizeof *words);
    return supervise(command, SIGTERM, 0, interrupted);
}

static int run(int argc, char **argv, bool *interrupted, struct error *error)
{
    static struct lending_plan plan;
    static struct allocation allocation;
    static struct lenders lenders;
    char launcher[PATH_MAX];
    char stand_ins[PATH_MAX];
    const char *scheme = forget_inherited_pool();
    int first = command_parse(&slurm, argc, argv, &plan, error);
    if (first <= 0)
        return first;
    if (getenv(SERVERS_VARIABLE) || getenv(KEY_VARIABLE))
        return error_set(error, -EINVAL,
                         "`farpage slurm` brings its own servers and key: leave out %s, or use "
                         "`farpage run`",
                         getenv(SERVERS_VARIABLE) ? "--servers" : "--key-file");

    int status = allocation_survey(&allocation, error);
    if (status == 0)
        status = check_settings(&allocation, error);
    if (status == 0)
        status = locate(BINDIR_FROM_PAGER, "farpage", launcher, error);
    if (status == 0)
        status = locate(BINDIR_FROM_PAGER, "farpage-memserver", plan.program, error);
    /* An installed tree has it beside this program, and the build directory under cli/. */
    if (status == 0)
        status = locate("cli", "slurm", stand_ins, error);
    if (status == 0)
        status = export_new_key(&plan.key, error);
    if (status == 0)
        status = lenders_start(&lenders, &allocation, &plan, error);
    if (status == 0) {
        export_servers(&lenders, scheme);
        export_default_budget(allocation.own_memory);
        put_first_on_path(stand_ins);
        status = run_program(launcher, argc - first, argv + first, interrupted);
    }
    lenders_stop(&lenders);
    return status;
}

int main(int argc, char **argv)
{
    /* No pipe may take the number of a closed stream. These close again for the command. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);

    struct error error;
    bool interrupted = false;
    int status = run(argc, argv, &interrupted, &error);
    if (status < 0)
        log_line(LOG_ERROR, "%s", error.text);
    if (interrupted)
        die_of_interrupt();
    return status < 0 ? EXIT_FARPAGE : status;
}
