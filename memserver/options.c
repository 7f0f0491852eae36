#include "options.h"

#include "base/text.h"
#include "memory/numa_placement.h"
#include "memory/slab_allocator.h"
#include "options/command.h"
#include "settings/settings.h"
#include "settings/table.h"

#include <unistd.h>

#define VARIABLE_PREFIX "FARPAGE_MEMSERVER_"
/* The class belongs to the network, so one variable may set it for jobs and servers alike. */
#define JOBS_TRAFFIC_CLASS "FARPAGE_RDMA_TRAFFIC_CLASS"
#define ONE_SLAB "give at least 4M, which is one slab"

enum {
    FEWEST_CONNECTIONS = 8,
    MOST_CONNECTIONS = 1 << 20,
    MAX_WORKERS = 256,
    METRICS_PORT = 9407,
};

static int parse_listen(const char *text, void *field, struct error *error)
{
    struct address *address = field;
    int status = address_parse(text, address, error);
    if (status == 0 && address->transport != TRANSPORT_AUTO)
        return error_set(error, -EINVAL, "one address serves TCP and RDMA; leave out the scheme");
    return status;
}

int metrics_parse_address(const char *text, struct address *address, struct error *error)
{
    if (strstr(text, "://"))
        return error_set(error, -EINVAL, "expected HOST or HOST:PORT; leave out the scheme");
    return address_parse_with_default(text, METRICS_PORT, address, error);
}

static int parse_metrics_listen(const char *text, void *target, struct error *error)
{
    struct options *options = target;
    if (!HAVE_METRICS)
        return error_set(error, -ENOTSUP,
                         "this build has no metrics; install libmicrohttpd, and build farpage with "
                         "-Dmetrics=enabled");
    options->has_metrics = true;
    return metrics_parse_address(text, &options->metrics_listen, error);
}

static const struct option_spec table[] = {
    {"listen", "HOST[:PORT]", "Where to listen. Port 0 picks a free port", "127.0.0.1:7407",
     .variable = VARIABLE_PREFIX "LISTEN", .parse = parse_listen, INTO(options, listen)},
    {"capacity", "SIZE", "The most to lend, such as 200G",
     .default_help = "half of the free memory", .variable = VARIABLE_PREFIX "CAPACITY",
     .type = OPTION_SIZE, INTO(options, capacity), .least = SLAB_BYTES, .advice = ONE_SLAB},
    {"quota", "SIZE", "The most to lend to one job", .default_help = "all of the capacity",
     .variable = VARIABLE_PREFIX "QUOTA", .type = OPTION_SIZE, INTO(options, quota),
     .least = SLAB_BYTES, .advice = ONE_SLAB},
    {"registered-memory", "SIZE", "The most to keep registered for RDMA",
     .default_help = "as much as may be locked", .variable = VARIABLE_PREFIX "REGISTERED_MEMORY",
     .type = OPTION_SIZE, INTO(options, registered_memory), .least = SLAB_BYTES,
     .advice = ONE_SLAB},
    {"rdma-traffic-class", "N", "For lossless RoCE, and for jobs that set none",
     .default_help = JOBS_TRAFFIC_CLASS, .variable = VARIABLE_PREFIX "RDMA_TRAFFIC_CLASS",
     .shared_variable = JOBS_TRAFFIC_CLASS, .type = OPTION_COUNT, INTO(options, rdma_traffic_class),
     .most = UINT8_MAX},
    {"workers", "N", "Threads that serve calls", .default_help = "one for each CPU, from 2 to 16",
     .variable = VARIABLE_PREFIX "WORKERS", .type = OPTION_COUNT, INTO(options, workers),
     .least = 1, .most = MAX_WORKERS},
    {"queue", NULL, "How calls wait for workers. per-worker is for comparison", "shared",
     .variable = VARIABLE_PREFIX "QUEUE", .type = OPTION_CHOICE, INTO(options, queueing),
     .words = WORDS([QUEUE_SHARED] = "shared", [QUEUE_PER_WORKER] = "per-worker")},
    {"metrics-listen", "HOST[:PORT]", "Where to serve Prometheus metrics",
     .default_help = "nowhere", .variable = VARIABLE_PREFIX "METRICS_LISTEN",
     .parse = parse_metrics_listen},
    {"max-connections", "N", "The most TCP connections of jobs and administrators",
     .default_help = "4096", .variable = VARIABLE_PREFIX "MAX_CONNECTIONS", .type = OPTION_COUNT,
     INTO(options, max_connections), .least = FEWEST_CONNECTIONS, .most = MOST_CONNECTIONS},
    {"handshake-timeout", "DURATION", "How long a new connection may take to show who it is", "10s",
     .variable = VARIABLE_PREFIX "HANDSHAKE_TIMEOUT", .type = OPTION_DURATION,
     INTO(options, handshake_timeout), .least = 100 * MILLISECOND},
    /* Longer than the 30 minutes for which a job waits for its servers. */
    {"grace", "DURATION", "How long a job that has lost its connection keeps its slabs", "35min",
     .variable = VARIABLE_PREFIX "GRACE", .type = OPTION_DURATION, INTO(options, grace)},
    {"drain-timeout", "DURATION", "How long to wait after SIGTERM for jobs to move their pages",
     "5min", .variable = VARIABLE_PREFIX "DRAIN_TIMEOUT", .type = OPTION_DURATION,
     INTO(options, drain_timeout)},
    {"numa-node", "N", "Where memory and threads are placed",
     .default_help = "the network card's node", .variable = VARIABLE_PREFIX "NUMA_NODE",
     .type = OPTION_COUNT, INTO(options, numa_node), .most = MAX_NUMA_NODE},
    {"no-auth", NULL, "Listen beyond loopback without a key, and lend to anyone who can connect",
     .variable = VARIABLE_PREFIX "NO_AUTH", .type = OPTION_SWITCH, INTO(options, no_auth)},
    {"key-file", "FILE", "The pool's key, from `farpage keygen`. Only those who have it are served",
     .variable = VARIABLE_PREFIX "KEY_FILE", .type = OPTION_TEXT, INTO(options, key_file)},
    {"captive", NULL, "Read the key from stdin, ignore signals, and end when stdin does",
     .variable = VARIABLE_PREFIX "CAPTIVE", .type = OPTION_SWITCH, INTO(options, captive)},
    {"log", NULL, "How much to write to stderr", "warn", .variable = VARIABLE_PREFIX "LOG",
     .type = OPTION_CHOICE, INTO(options, log), .words = log_level_names},
    {"version", NULL, "Print the release and the protocol version", .type = OPTION_SWITCH,
     INTO(options, version)},
    {0},
};

static const struct command command = {
    .name = "farpage-memserver",
    .synopsis = "[FLAG]...",
    .description =
        "Lend this machine's memory to farpage jobs, over TCP and, with a device, RDMA.\n"
        "Each flag is also the variable under it. The flag wins.",
    .options = table,
    .is_exact = true,
};

int options_load(struct options *options, int argc, char **argv, struct error *error)
{
    *options =
        (struct options){.numa_node = NETWORK_CARD_NODE, .rdma_traffic_class = NO_TRAFFIC_CLASS};
    int status = command_parse(&command, argc, argv, options, error);
    options->help = status == 0;
    return status < 0 ? status : 0;
}

void options_warn_of_unknown_variables(void)
{
    for (char **variable = environ; *variable; variable++)
        if (starts_with(*variable, VARIABLE_PREFIX) && !option_table_knows(table, *variable))
            log_line(LOG_WARN, "ignoring the unknown variable %.*s; see --help",
                     (int)strcspn(*variable, "="), *variable);
}
