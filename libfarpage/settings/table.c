#include "settings/table.h"

#include "base/units.h"
#include "settings/settings.h"
#include "settings/values.h"

#include <string.h>

const char *const log_level_names[] = {
    [LOG_ERROR] = "quiet", [LOG_WARN] = "warn", [LOG_INFO] = "info", [LOG_DEBUG] = "debug", NULL};

/* Parsed in this order, so a setting may check itself against those above it. */
const struct option_spec settings_table[] = {
    {"local-memory", "SIZE", "Local memory for the paged memory of the whole job, 16M at least",
     .default_help = "a safe share of the free memory", .variable = "FARPAGE_LOCAL_MEMORY",
     .short_flag = 'm', .type = OPTION_SIZE, INTO(settings, local_memory),
     .least = MIN_LOCAL_MEMORY},
    {"servers", "LIST", "Memory servers: [tcp://|rdma://]HOST[:PORT] with commas, or @FILE",
     .default_help = "none, so this machine's disk", .variable = "FARPAGE_SERVERS",
     .parse = value_parse_servers, INTO(settings, servers)},
    {"max-far-memory", "SIZE", "The most that the job may keep far",
     .default_help = "what the store can hold", .variable = "FARPAGE_MAX_FAR_MEMORY",
     .type = OPTION_SIZE, INTO(settings, max_far_memory), .least = MIB},
    {"spill-dir", "DIR|none", "Where pages go on this machine's disk, when no server takes them",
     .default_help = "TMPDIR if it is on a local disk, else /var/tmp",
     .variable = "FARPAGE_SPILL_DIR", .parse = value_parse_spill_dir},
    {"max-spill", "SIZE", "The most that the job may keep on that disk",
     .default_help = "half of what is free there", .variable = "FARPAGE_MAX_SPILL",
     .type = OPTION_SIZE, INTO(settings, max_spill), .least = MIB},
    {"store-numa-node", "N",
     "Keep far pages in memory, not on a disk: on a CXL node or another socket",
     .default_help = "none", .variable = "FARPAGE_STORE_NUMA_NODE", .type = OPTION_COUNT,
     INTO(settings, store_numa_node), .most = MAX_NUMA_NODE, .finish = value_finish_numa_node},
    {"redundancy", "none|mirror|K+M",
     "Survive lost servers: K+M needs that many, and survives the loss of M", "none",
     .variable = "FARPAGE_REDUNDANCY", .parse = value_parse_code, INTO(settings, redundancy),
     .finish = value_finish_redundancy},
    {"coder", NULL, "Where parities are computed; auto takes the CPU", "auto",
     .variable = "FARPAGE_CODER", .type = OPTION_CHOICE, INTO(settings, coder),
     .words = WORDS([CODER_AUTO] = "auto", [CODER_CPU] = "cpu", [CODER_CUDA] = "cuda")},
    {"job-name", "TEXT", "What servers call the job in their logs and metrics",
     .default_help = "the program's name", .variable = "FARPAGE_JOB_NAME",
     .parse = value_parse_job_name, INTO(settings, job_name)},
    {"key-file", "FILE", "The pool's key, as `farpage keygen` writes it", .default_help = "none",
     .variable = "FARPAGE_KEY_FILE", .parse = value_parse_key_file},
    {"encrypt", NULL, "Servers and the network see only ciphertext",
     .default_help = "on with a key", .variable = "FARPAGE_ENCRYPT", .type = OPTION_ON_OFF,
     INTO(settings, encrypt)},
    {"compress", NULL, "Compress far pages with LZ4; auto does so where it pays", "auto",
     .variable = "FARPAGE_COMPRESS", .type = OPTION_CHOICE, INTO(settings, compress),
     .words = WORDS([COMPRESS_AUTO] = "auto", [COMPRESS_ON] = "on", [COMPRESS_OFF] = "off")},
    {"prefetch", NULL, "Fetch pages before the program asks for them", "on",
     .variable = "FARPAGE_PREFETCH", .type = OPTION_ON_OFF, INTO(settings, prefetch)},
    {"prefetch-pages", "N", "The pages in one prefetch request",
     .default_help = "a 1024th of the budget, from 32 to 128", .variable = "FARPAGE_PREFETCH_PAGES",
     .type = OPTION_COUNT, INTO(settings, prefetch_pages), .least = 1, .most = MAX_PREFETCH_PAGES},
    {"queue-depth", "N", "The most requests in flight on one connection", "64",
     .variable = "FARPAGE_QUEUE_DEPTH", .type = OPTION_COUNT, INTO(settings, queue_depth),
     .least = 1, .most = MAX_QUEUE_DEPTH},
    {"fault-threads", "N", "Threads that handle faults",
     .default_help = "half the job's CPUs, from 2 to 4", .variable = "FARPAGE_FAULT_THREADS",
     .type = OPTION_COUNT, INTO(settings, fault_threads), .least = 1, .most = MAX_FAULT_THREADS},
    {"server-timeout", "DURATION",
     "How long to wait for a server whose pages exist nowhere else, or for room",
     .default_help = "30min, or 30s for a server that is not running",
     .variable = "FARPAGE_SERVER_TIMEOUT", .type = OPTION_DURATION, INTO(settings, server_timeout),
     .least = MIN_SERVER_TIMEOUT, .finish = value_finish_server_timeout},
    {"rdma-traffic-class", "N", "The traffic class that lossless RoCE is set up for, from 0 to 255",
     .default_help = "the server's, else the system's", .variable = "FARPAGE_RDMA_TRAFFIC_CLASS",
     .type = OPTION_COUNT, INTO(settings, rdma_traffic_class), .most = UINT8_MAX},
    {"stats", "FILE", "Write the counters as JSON when the job ends", .default_help = "none",
     .variable = "FARPAGE_STATS", .parse = value_parse_stats, INTO(settings, stats)},
    {"record", "FILE", "Keep a trace of the job's paging, for `farpage report` and `farpage tune`",
     .default_help = "none", .variable = "FARPAGE_RECORD", .parse = value_parse_record,
     INTO(settings, record)},
    {"log", NULL, "How much to say on stderr", "warn", .variable = "FARPAGE_LOG",
     .type = OPTION_CHOICE, INTO(settings, log), .words = log_level_names},
    {0},
};

const size_t settings_count = COUNT_OF(settings_table) - 1;

const struct option_spec *settings_find(const char *assignment, const char **value)
{
    const char *name = assignment + strspn(assignment, " -");
    size_t length = strcspn(name, " =");
    const char *equals = name + length + strspn(name + length, " ");
    for (size_t i = 0; i < settings_count && *equals == '='; i++) {
        const struct option_spec *setting = &settings_table[i];
        const char *known = *name == 'F' ? setting->variable : setting->flag;
        if (strlen(known) == length && strncmp(name, known, length) == 0) {
            *value = equals + 1;
            return setting;
        }
    }
    return NULL;
}
