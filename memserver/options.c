#include "options.h"

#include "base/quantity.h"
#include "memory/numa_placement.h"
#include "memory/slab_allocator.h"
#include "ops/metrics.h"
#include "settings/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define VARIABLE_PREFIX "FARPAGE_MEMSERVER_"
/* The class belongs to the network, so one variable may set it for jobs and servers alike. */
#define JOBS_TRAFFIC_CLASS "FARPAGE_RDMA_TRAFFIC_CLASS"
/* Longer than the 30 minutes for which a job waits for its servers. */
#define DEFAULT_GRACE (35 * (60 * SECOND))
#define DEFAULT_DRAIN_TIMEOUT (300 * SECOND)
#define DEFAULT_HANDSHAKE_TIMEOUT (10 * SECOND)
#define MIN_HANDSHAKE_TIMEOUT (100 * MILLISECOND)

enum {
    FEWEST_CONNECTIONS = 8,
    MOST_CONNECTIONS = 1 << 20,
    MAX_WORKERS = 256,
    FLAG_COLUMNS = 32
};

struct option_entry {
    const char *flag;
    const char *variable;   /* NULL for what is a command, and no setting. */
    const char *value_name; /* NULL for a switch. */
    int (*parse)(const char *text, struct options *options, struct error *error);
    const char *help;
};

static int parse_listen(const char *text, struct options *options, struct error *error)
{
    int status = address_parse(text, &options->listen, error);
    if (status == 0 && options->listen.transport != TRANSPORT_AUTO)
        return error_set(error, -EINVAL, "one address serves TCP and RDMA; leave out the scheme");
    return status;
}

static int parse_slabs(const char *text, uint64_t *bytes, struct error *error)
{
    int status = size_parse(text, bytes, error);
    if (status == 0 && *bytes < SLAB_BYTES)
        return error_set(error, -EINVAL, "that is less than one slab; give at least 4M");
    return status;
}

static int parse_capacity(const char *text, struct options *options, struct error *error)
{
    return parse_slabs(text, &options->capacity, error);
}

static int parse_quota(const char *text, struct options *options, struct error *error)
{
    return parse_slabs(text, &options->quota, error);
}

static int parse_registered_memory(const char *text, struct options *options, struct error *error)
{
    return parse_slabs(text, &options->registered_memory, error);
}

static int parse_traffic_class(const char *text, struct options *options, struct error *error)
{
    return settings_parse_traffic_class(text, &options->rdma_traffic_class, error);
}

static int parse_workers(const char *text, struct options *options, struct error *error)
{
    uint64_t count = 0;
    int status = count_parse(text, 1, MAX_WORKERS, &count, error);
    options->workers = (uint32_t)count;
    return status;
}

static int parse_metrics_listen(const char *text, struct options *options, struct error *error)
{
    options->has_metrics = true;
    return metrics_parse_address(text, &options->metrics_listen, error);
}

static int parse_grace(const char *text, struct options *options, struct error *error)
{
    return duration_parse(text, &options->grace, error);
}

static int parse_drain_timeout(const char *text, struct options *options, struct error *error)
{
    return duration_parse(text, &options->drain_timeout, error);
}

static int parse_numa_node(const char *text, struct options *options, struct error *error)
{
    uint64_t node = 0;
    int status = count_parse(text, 0, MAX_NUMA_NODE, &node, error);
    options->numa_node = (int)node;
    return status;
}

static int parse_max_connections(const char *text, struct options *options, struct error *error)
{
    uint64_t count = 0;
    int status = count_parse(text, FEWEST_CONNECTIONS, MOST_CONNECTIONS, &count, error);
    options->max_connections = (uint32_t)count;
    return status;
}

static int parse_handshake_timeout(const char *text, struct options *options, struct error *error)
{
    int status = duration_parse(text, &options->handshake_timeout, error);
    if (status == 0 && options->handshake_timeout < MIN_HANDSHAKE_TIMEOUT)
        return error_set(error, -ERANGE, "too short; give at least 100 ms");
    return status;
}

static int parse_key_file(const char *text, struct options *options, struct error *error)
{
    (void)error;
    options->key_file = text;
    return 0;
}

static int find_word(const char *text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(text, words[i]) == 0)
            return (int)i;
    }
    return -ENOENT;
}

static int parse_log(const char *text, struct options *options, struct error *error)
{
    return settings_parse_log_level(text, &options->log, error);
}

static int parse_queue(const char *text, struct options *options, struct error *error)
{
    static const char *const kinds[] = {
        [QUEUE_SHARED] = "shared", [QUEUE_PER_WORKER] = "per-worker"};
    int kind = find_word(text, kinds, COUNT_OF(kinds));
    if (kind < 0)
        return error_set(error, -EINVAL, "expected shared or per-worker");
    options->queueing = (enum queueing)kind;
    return 0;
}

static int parse_switch(const char *text, bool *value, struct error *error)
{
    static const char *const pairs[] = {"off", "on", "0", "1", "no", "yes", "false", "true"};
    int index = find_word(text, pairs, COUNT_OF(pairs));
    if (index < 0)
        return error_set(error, -EINVAL, "expected on or off");
    *value = index % 2 == 1;
    return 0;
}

static int parse_no_auth(const char *text, struct options *options, struct error *error)
{
    return parse_switch(text, &options->no_auth, error);
}

static int parse_captive(const char *text, struct options *options, struct error *error)
{
    return parse_switch(text, &options->captive, error);
}

static int parse_help(const char *text, struct options *options, struct error *error)
{
    return parse_switch(text, &options->help, error);
}

static int parse_version(const char *text, struct options *options, struct error *error)
{
    return parse_switch(text, &options->version, error);
}

static const struct option_entry table[] = {
    {"--listen", VARIABLE_PREFIX "LISTEN", "HOST[:PORT]", parse_listen,
     "Where to listen. Port 0 picks a free port. Default: 127.0.0.1:7407."},
    {"--capacity", VARIABLE_PREFIX "CAPACITY", "SIZE", parse_capacity,
     "The most to lend, such as 200G. Default: half of the free memory."},
    {"--quota", VARIABLE_PREFIX "QUOTA", "SIZE", parse_quota,
     "The most to lend to one job. Default: all of the capacity."},
    {"--registered-memory", VARIABLE_PREFIX "REGISTERED_MEMORY", "SIZE", parse_registered_memory,
     "The most to keep registered for RDMA. Default: as much as may be locked."},
    {"--rdma-traffic-class", VARIABLE_PREFIX "RDMA_TRAFFIC_CLASS", "N", parse_traffic_class,
     "For lossless RoCE, and for jobs that set none. Default: " JOBS_TRAFFIC_CLASS "."},
    {"--workers", VARIABLE_PREFIX "WORKERS", "N", parse_workers,
     "Threads that serve calls. Default: one for each CPU, from 2 to 16."},
    {"--queue", VARIABLE_PREFIX "QUEUE", "shared|per-worker", parse_queue,
     "How calls wait for workers. per-worker is for comparison. Default: shared."},
    {"--metrics-listen", VARIABLE_PREFIX "METRICS_LISTEN", "HOST[:PORT]", parse_metrics_listen,
     "Where to serve Prometheus metrics. Default: nowhere."},
    {"--max-connections", VARIABLE_PREFIX "MAX_CONNECTIONS", "N", parse_max_connections,
     "The most TCP connections of jobs and administrators. Default: 4096."},
    {"--handshake-timeout", VARIABLE_PREFIX "HANDSHAKE_TIMEOUT", "DURATION",
     parse_handshake_timeout,
     "How long a new connection may take to show who it is. Default: 10s."},
    {"--grace", VARIABLE_PREFIX "GRACE", "DURATION", parse_grace,
     "How long a job that has lost its connection keeps its slabs. Default: 35min."},
    {"--drain-timeout", VARIABLE_PREFIX "DRAIN_TIMEOUT", "DURATION", parse_drain_timeout,
     "How long to wait after SIGTERM for jobs to move their pages. Default: 5min."},
    {"--numa-node", VARIABLE_PREFIX "NUMA_NODE", "N", parse_numa_node,
     "Where memory and threads are placed. Default: the network card's node."},
    {"--no-auth", VARIABLE_PREFIX "NO_AUTH", NULL, parse_no_auth,
     "Listen beyond loopback without a key, and lend to anyone who can connect."},
    {"--key-file", VARIABLE_PREFIX "KEY_FILE", "FILE", parse_key_file,
     "The pool's key, from `farpage keygen`. Only those who have it are served."},
    {"--captive", VARIABLE_PREFIX "CAPTIVE", NULL, parse_captive,
     "Read the key from stdin, ignore signals, and end when stdin does."},
    {"--log", VARIABLE_PREFIX "LOG", "quiet|warn|info|debug", parse_log,
     "How much to write to stderr. Default: warn."},
    {"--help", NULL, NULL, parse_help, "Print this help."},
    {"--version", NULL, NULL, parse_version, "Print the release and the protocol version."},
};

/* `text` is a flag or a variable, alone or followed by `=VALUE`. */
static bool names(const char *text, const char *name)
{
    size_t length = strcspn(text, "=");
    return length == strlen(name) && strncmp(text, name, length) == 0;
}

static int apply(const struct option_entry *entry, const char *source, const char *value,
                 struct options *options, struct error *error)
{
    struct error reason;
    int status = entry->parse(value, options, &reason);
    return status < 0 ? error_set(error, status, "%s '%.200s': %s", source, value, reason.text) : 0;
}

/* Notes the last value given for each entry of the table. */
static int read_flags(char **arguments, const char *values[], struct error *error)
{
    while (*arguments) {
        const char *argument = *arguments++;
        if (strcmp(argument, "-h") == 0)
            argument = "--help";
        size_t i = 0;
        while (i < COUNT_OF(table) && !names(argument, table[i].flag))
            i++;
        if (i == COUNT_OF(table))
            return error_set(error, -EINVAL, "unknown argument '%.200s'; see --help", argument);

        const char *equals = strchr(argument, '=');
        if (equals)
            values[i] = equals + 1;
        else if (!table[i].value_name)
            values[i] = "on";
        else if (*arguments)
            values[i] = *arguments++;
        else
            return error_set(error, -EINVAL, "%s needs a value; write %s %s", argument, argument,
                             table[i].value_name);
    }
    return 0;
}

static bool is_set(const char *variable)
{
    const char *value = variable ? getenv(variable) : NULL;
    return value && *value;
}

/* The variable that gives this option a value, or NULL. */
static const char *variable_of(const struct option_entry *entry)
{
    if (is_set(entry->variable))
        return entry->variable;
    return entry->parse == parse_traffic_class && is_set(JOBS_TRAFFIC_CLASS) ? JOBS_TRAFFIC_CLASS
                                                                             : NULL;
}

int options_load(struct options *options, char **arguments, struct error *error)
{
    *options = (struct options){
        .listen = {.host = "127.0.0.1", .port = DEFAULT_PORT},
        .handshake_timeout = DEFAULT_HANDSHAKE_TIMEOUT,
        .grace = DEFAULT_GRACE,
        .drain_timeout = DEFAULT_DRAIN_TIMEOUT,
        .numa_node = NETWORK_CARD_NODE,
        .rdma_traffic_class = NO_TRAFFIC_CLASS,
        .log = LOG_WARN,
    };
    const char *values[COUNT_OF(table)] = {0};
    int status = read_flags(arguments, values, error);
    for (size_t i = 0; i < COUNT_OF(table) && status == 0; i++) {
        const char *variable = variable_of(&table[i]);
        if (values[i])
            status = apply(&table[i], table[i].flag, values[i], options, error);
        else if (variable)
            status = apply(&table[i], variable, getenv(variable), options, error);
    }
    return status;
}

void options_warn_of_unknown_variables(void)
{
    for (char **variable = environ; *variable; variable++) {
        bool accounted_for = strncmp(*variable, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) != 0;
        for (size_t i = 0; i < COUNT_OF(table); i++)
            accounted_for |= table[i].variable && names(*variable, table[i].variable);
        if (!accounted_for)
            log_line(LOG_WARN, "ignoring the unknown variable %.*s; see --help",
                     (int)strcspn(*variable, "="), *variable);
    }
}

void options_print_help(FILE *output)
{
    fputs("Usage: farpage-memserver [OPTION]...\n"
          "Lend this machine's memory to farpage jobs, over TCP and, with a device, RDMA.\n"
          "Each option is also the variable beside it. The flag wins.\n\n",
          output);
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        const struct option_entry *entry = &table[i];
        fprintf(output, "  %s", entry->flag);
        if (entry->variable)
            fprintf(output, " %-*s%s", FLAG_COLUMNS - (int)strlen(entry->flag),
                    entry->value_name ? entry->value_name : "", entry->variable);
        fprintf(output, "\n      %s\n", entry->help);
    }
}
