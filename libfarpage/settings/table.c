#include "settings/table.h"

#include "base/text.h"
#include "base/units.h"
#include "settings/descriptor_path.h"
#include "settings/settings.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int path_make_absolute(const char *path, char absolute[PATH_MAX])
{
    char directory[PATH_MAX] = "";
    if (*path != '/' && !getcwd(directory, sizeof directory))
        return -errno;
    const char *separator = strlen(directory) > 1 ? "/" : "";
    int length = snprintf(absolute, PATH_MAX, "%s%s%s", directory, separator, path);
    return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

static int parse_servers(const char *text, void *servers, struct error *error)
{
    return address_list_parse(text, servers, error);
}

static int finish_numa_node(void *target, struct error *error)
{
    const struct settings *settings = target;
    if (settings->servers.count > 0)
        return error_set(error, -EINVAL,
                         "this places the embedded store, which a job with servers does not use; "
                         "leave out this setting or --servers");

    const char *path = SHORT_TEXT("/sys/devices/system/node/node%d", settings->store_numa_node);
    if (access(path, F_OK) < 0)
        return error_set(error, -ENODEV,
                         "this machine has no such NUMA node; choose one that `lscpu` lists");
    return 0;
}

static int parse_code(const char *text, void *code, struct error *error)
{
    char data[4];
    char parity[4];
    char excess;
    int copies = option_find_word(WORDS("none", "mirror"), text);
    if (copies >= 0) {
        *(struct code *)code = (struct code){1, (uint32_t)copies};
        return 0;
    }
    if (sscanf(text, " %3[0-9] + %3[0-9] %c", data, parity, &excess) != 2)
        return error_set(error, -EINVAL, "expected none, mirror or K+M such as 4+2");
    struct code given = {(uint32_t)strtoul(data, NULL, 10), (uint32_t)strtoul(parity, NULL, 10)};
    if (given.data < 1 || given.data > MAX_DATA_CHUNKS || given.parity > MAX_PARITY_CHUNKS ||
        (given.parity == 0 && given.data > 1))
        return error_set(error, -ERANGE, "K must be from 1 to %d and M from 1 to %d, as in 4+2",
                         MAX_DATA_CHUNKS, MAX_PARITY_CHUNKS);
    *(struct code *)code = given;
    return 0;
}

static int finish_redundancy(void *target, struct error *error)
{
    const struct settings *settings = target;
    uint32_t width = settings->redundancy.data + settings->redundancy.parity;
    if (width > 1 && settings->servers.count < width)
        return error_set(error, -EINVAL,
                         "that needs %u servers, and --servers names %zu; add servers, or ask for "
                         "less redundancy",
                         width, settings->servers.count);
    return 0;
}

static int finish_server_timeout(void *target, struct error *error)
{
    (void)error;
    struct settings *settings = target;
    settings->connect_timeout = settings->server_timeout;
    return 0;
}

static int parse_job_name(const char *text, void *name, struct error *error)
{
    if (snprintf(name, MAX_JOB_NAME_BYTES + 1, "%s", text) > MAX_JOB_NAME_BYTES)
        return error_set(error, -ENAMETOOLONG, "too long; give at most %d bytes",
                         MAX_JOB_NAME_BYTES);
    return 0;
}

static int parse_input(const char *text, char path[PATH_MAX], struct error *error)
{
    int status = path_make_absolute(text, path);
    if (status < 0)
        return error_set(error, status, "cannot find it (%s); give its full path",
                         strerror(-status));
    return 0;
}

static int parse_key_file(const char *text, void *target, struct error *error)
{
    struct settings *settings = target;
    settings->encrypt = true;
    return parse_input(text, settings->key_file, error);
}

static int parse_spill_dir(const char *text, void *target, struct error *error)
{
    struct settings *settings = target;
    settings->spill = option_find_word(WORDS("none"), text) == 0 ? SPILL_NONE : SPILL_NAMED;
    return settings->spill == SPILL_NAMED ? parse_input(text, settings->spill_dir, error) : 0;
}

/* Opens nothing: a job that is then refused must leave the last job's file as it was. */
static int check_writable(const char path[PATH_MAX])
{
    struct stat file;
    if (stat(path, &file) == 0) {
        if (S_ISDIR(file.st_mode))
            return -EISDIR;
        return access(path, W_OK) < 0 ? -errno : 0;
    }
    if (errno != ENOENT || path[strlen(path) - 1] == '/')
        return -errno;

    char copy[PATH_MAX];
    memcpy(copy, path, sizeof copy);
    return access(dirname(copy), W_OK | X_OK) < 0 ? -errno : 0;
}

static int parse_output(const char *text, char path[PATH_MAX], struct error *error)
{
    int status = path_make_absolute(text, path);
    if (status == 0)
        status = check_writable(path);
    if (status < 0)
        return error_set(
            error, status,
            "cannot write there (%s); name a file in a directory that you may write to",
            strerror(-status));
    return 0;
}

static int parse_stats(const char *text, void *path, struct error *error)
{
    return parse_output(strcmp(text, "-") == 0 ? "/dev/stdout" : text, path, error);
}

static int parse_record(const char *text, void *path, struct error *error)
{
    /* `--record -- program` would otherwise leave a file named "--". */
    if (text[0] == '-' || descriptor_of_path(text) >= 0)
        return error_set(error, -EINVAL, "expected the name of a file, such as job.rec");
    return parse_output(text, path, error);
}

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
     .parse = parse_servers, INTO(settings, servers)},
    {"max-far-memory", "SIZE", "The most that the job may keep far",
     .default_help = "what the store can hold", .variable = "FARPAGE_MAX_FAR_MEMORY",
     .type = OPTION_SIZE, INTO(settings, max_far_memory), .least = MIB},
    {"spill-dir", "DIR|none", "Where pages go on this machine's disk, when no server takes them",
     .default_help = "TMPDIR if it is on a local disk, else /var/tmp",
     .variable = "FARPAGE_SPILL_DIR", .parse = parse_spill_dir},
    {"max-spill", "SIZE", "The most that the job may keep on that disk",
     .default_help = "half of what is free there", .variable = "FARPAGE_MAX_SPILL",
     .type = OPTION_SIZE, INTO(settings, max_spill), .least = MIB},
    {"store-numa-node", "N",
     "Keep far pages in memory, not on a disk: on a CXL node or another socket",
     .default_help = "none", .variable = "FARPAGE_STORE_NUMA_NODE", .type = OPTION_COUNT,
     INTO(settings, store_numa_node), .most = MAX_NUMA_NODE, .finish = finish_numa_node},
    {"redundancy", "none|mirror|K+M",
     "Survive lost servers: K+M needs that many, and survives the loss of M", "none",
     .variable = "FARPAGE_REDUNDANCY", .parse = parse_code, INTO(settings, redundancy),
     .finish = finish_redundancy},
    {"coder", NULL, "Where parities are computed; auto takes the CPU", "auto",
     .variable = "FARPAGE_CODER", .type = OPTION_CHOICE, INTO(settings, coder),
     .words = WORDS([CODER_AUTO] = "auto", [CODER_CPU] = "cpu", [CODER_CUDA] = "cuda")},
    {"job-name", "TEXT", "What servers call the job in their logs and metrics",
     .default_help = "the program's name", .variable = "FARPAGE_JOB_NAME", .parse = parse_job_name,
     INTO(settings, job_name)},
    {"key-file", "FILE", "The pool's key, as `farpage keygen` writes it", .default_help = "none",
     .variable = "FARPAGE_KEY_FILE", .parse = parse_key_file},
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
     .least = MIN_SERVER_TIMEOUT, .finish = finish_server_timeout},
    {"rdma-traffic-class", "N", "The traffic class that lossless RoCE is set up for, from 0 to 255",
     .default_help = "the server's, else the system's", .variable = "FARPAGE_RDMA_TRAFFIC_CLASS",
     .type = OPTION_COUNT, INTO(settings, rdma_traffic_class), .most = UINT8_MAX},
    {"stats", "FILE", "Write the counters as JSON when the job ends", .default_help = "none",
     .variable = "FARPAGE_STATS", .parse = parse_stats, INTO(settings, stats)},
    {"record", "FILE", "Keep a trace of the job's paging, for `farpage report` and `farpage tune`",
     .default_help = "none", .variable = "FARPAGE_RECORD", .parse = parse_record,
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
