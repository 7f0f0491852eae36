#include "settings/settings.h"

#include "base/prefix.h"
#include "base/quantity.h"
#include "base/units.h"
#include "settings/descriptor_path.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIN_FAR_MEMORY MIB
#define MIN_SPILL MIB
#define MIN_SERVER_TIMEOUT (100 * MILLISECOND)
#define DEFAULT_SERVER_TIMEOUT (30 * 60 * SECOND)
#define DEFAULT_CONNECT_TIMEOUT (30 * SECOND)

enum {
    MAX_CPUS = 8192,
    FEWEST_DEFAULT_FAULT_THREADS = 2,
    MOST_DEFAULT_FAULT_THREADS = 4,
};

static bool is_word(const char *text, const char *word)
{
    while (isspace((unsigned char)*text))
        text++;
    if (strncasecmp(text, word, strlen(word)) != 0)
        return false;
    text += strlen(word);
    while (isspace((unsigned char)*text))
        text++;
    return !*text;
}

static int parse_switch(const char *text, bool *is_on, struct error *error)
{
    *is_on = is_word(text, "on");
    if (!*is_on && !is_word(text, "off"))
        return error_set(error, -EINVAL, "expected on or off");
    return 0;
}

static int parse_size_from(const char *text, uint64_t least, uint64_t *bytes, struct error *error)
{
    char given[QUANTITY_TEXT_BYTES];
    char needed[QUANTITY_TEXT_BYTES];
    int status = size_parse(text, bytes, error);
    if (status == 0 && *bytes < least)
        return error_set(error, -ERANGE, "%s is too little; give at least %s",
                         size_format(*bytes, given), size_format(least, needed));
    return status;
}

static int parse_count_up_to(const char *text, uint32_t most, uint32_t *count, struct error *error)
{
    uint64_t value = 0;
    int status = count_parse(text, 1, most, &value, error);
    *count = (uint32_t)value;
    return status;
}

static int parse_local_memory(const char *text, struct settings *settings, struct error *error)
{
    return parse_size_from(text, MIN_LOCAL_MEMORY, &settings->local_memory, error);
}

static int parse_servers(const char *text, struct settings *settings, struct error *error)
{
    return address_list_parse(text, &settings->servers, error);
}

static int parse_max_far_memory(const char *text, struct settings *settings, struct error *error)
{
    return parse_size_from(text, MIN_FAR_MEMORY, &settings->max_far_memory, error);
}

static int parse_store_numa_node(const char *text, struct settings *settings, struct error *error)
{
    uint64_t node = 0;
    int status = count_parse(text, 0, MAX_NUMA_NODE, &node, error);
    if (status < 0)
        return status;
    if (settings->servers.count > 0)
        return error_set(error, -EINVAL,
                         "this places the embedded store, which a job with servers does not use; "
                         "leave out this setting or --servers");

    char path[64];
    snprintf(path, sizeof path, "/sys/devices/system/node/node%d", (int)node);
    if (access(path, F_OK) < 0)
        return error_set(error, -ENODEV,
                         "this machine has no such NUMA node; choose one that `lscpu` lists");
    settings->store_numa_node = (int)node;
    return 0;
}

static int parse_code(const char *text, struct code *code, struct error *error)
{
    char data[4];
    char parity[4];
    char excess;
    if (is_word(text, "none") || is_word(text, "mirror")) {
        *code = (struct code){1, is_word(text, "mirror")};
        return 0;
    }
    if (sscanf(text, " %3[0-9] + %3[0-9] %c", data, parity, &excess) != 2)
        return error_set(error, -EINVAL, "expected none, mirror or K+M such as 4+2");
    *code = (struct code){(uint32_t)strtoul(data, NULL, 10), (uint32_t)strtoul(parity, NULL, 10)};
    if (code->data < 1 || code->data > MAX_DATA_CHUNKS || code->parity > MAX_PARITY_CHUNKS ||
        (code->parity == 0 && code->data > 1))
        return error_set(error, -ERANGE, "K must be from 1 to %d and M from 1 to %d, as in 4+2",
                         MAX_DATA_CHUNKS, MAX_PARITY_CHUNKS);
    return 0;
}

static int parse_redundancy(const char *text, struct settings *settings, struct error *error)
{
    int status = parse_code(text, &settings->redundancy, error);
    uint32_t width = settings->redundancy.data + settings->redundancy.parity;
    if (status == 0 && width > 1 && settings->servers.count < width)
        return error_set(error, -EINVAL,
                         "that needs %u servers, and --servers names %zu; add servers, or ask for "
                         "less redundancy",
                         width, settings->servers.count);
    return status;
}

static int parse_coder(const char *text, struct settings *settings, struct error *error)
{
    if (is_word(text, "auto"))
        settings->coder = CODER_AUTO;
    else if (is_word(text, "cpu"))
        settings->coder = CODER_CPU;
    else if (is_word(text, "cuda"))
        settings->coder = CODER_CUDA;
    else
        return error_set(error, -EINVAL, "expected auto, cpu or cuda");
    return 0;
}

static int parse_job_name(const char *text, struct settings *settings, struct error *error)
{
    if (strlen(text) > MAX_JOB_NAME_BYTES)
        return error_set(error, -ENAMETOOLONG, "too long; give at most %d bytes",
                         MAX_JOB_NAME_BYTES);
    snprintf(settings->job_name, sizeof settings->job_name, "%s", text);
    return 0;
}

static int make_absolute(const char *path, char absolute[PATH_MAX])
{
    char directory[PATH_MAX] = "";
    if (*path != '/' && !getcwd(directory, sizeof directory))
        return -errno;
    const char *separator = strlen(directory) > 1 ? "/" : "";
    int length = snprintf(absolute, PATH_MAX, "%s%s%s", directory, separator, path);
    return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

static int parse_key_file(const char *text, struct settings *settings, struct error *error)
{
    int status = make_absolute(text, settings->key_file);
    if (status < 0)
        return error_set(error, status, "cannot find it (%s); give its full path",
                         strerror(-status));
    settings->encrypt = true;
    return 0;
}

static int parse_spill_dir(const char *text, struct settings *settings, struct error *error)
{
    settings->spill = is_word(text, "none") ? SPILL_NONE : SPILL_NAMED;
    int status = settings->spill == SPILL_NAMED ? make_absolute(text, settings->spill_dir) : 0;
    if (status < 0)
        return error_set(error, status, "cannot find it (%s); give its full path",
                         strerror(-status));
    return 0;
}

static int parse_max_spill(const char *text, struct settings *settings, struct error *error)
{
    return parse_size_from(text, MIN_SPILL, &settings->max_spill, error);
}

static int parse_encrypt(const char *text, struct settings *settings, struct error *error)
{
    return parse_switch(text, &settings->encrypt, error);
}

static int parse_compress(const char *text, struct settings *settings, struct error *error)
{
    if (is_word(text, "auto"))
        settings->compress = COMPRESS_AUTO;
    else if (is_word(text, "on"))
        settings->compress = COMPRESS_ON;
    else if (is_word(text, "off"))
        settings->compress = COMPRESS_OFF;
    else
        return error_set(error, -EINVAL, "expected auto, on or off");
    return 0;
}

static int parse_prefetch(const char *text, struct settings *settings, struct error *error)
{
    return parse_switch(text, &settings->prefetch, error);
}

static int parse_prefetch_pages(const char *text, struct settings *settings, struct error *error)
{
    return parse_count_up_to(text, MAX_PREFETCH_PAGES, &settings->prefetch_pages, error);
}

static int parse_queue_depth(const char *text, struct settings *settings, struct error *error)
{
    return parse_count_up_to(text, MAX_QUEUE_DEPTH, &settings->queue_depth, error);
}

static int parse_fault_threads(const char *text, struct settings *settings, struct error *error)
{
    return parse_count_up_to(text, MAX_FAULT_THREADS, &settings->fault_threads, error);
}

static int parse_server_timeout(const char *text, struct settings *settings, struct error *error)
{
    char least[QUANTITY_TEXT_BYTES];
    int status = duration_parse(text, &settings->server_timeout, error);
    settings->connect_timeout = settings->server_timeout;
    if (status == 0 && settings->server_timeout < MIN_SERVER_TIMEOUT)
        return error_set(error, -ERANGE, "too short; give at least %s",
                         duration_format(MIN_SERVER_TIMEOUT, least));
    return status;
}

int settings_parse_traffic_class(const char *text, int *traffic_class, struct error *error)
{
    uint64_t value = 0;
    int status = count_parse(text, 0, UINT8_MAX, &value, error);
    *traffic_class = (int)value;
    return status;
}

static int parse_rdma_traffic_class(const char *text, struct settings *settings,
                                    struct error *error)
{
    return settings_parse_traffic_class(text, &settings->rdma_traffic_class, error);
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
    int status = make_absolute(text, path);
    if (status == 0)
        status = check_writable(path);
    if (status < 0)
        return error_set(
            error, status,
            "cannot write there (%s); name a file in a directory that you may write to",
            strerror(-status));
    return 0;
}

static int parse_stats(const char *text, struct settings *settings, struct error *error)
{
    return parse_output(strcmp(text, "-") == 0 ? "/dev/stdout" : text, settings->stats, error);
}

static int parse_record(const char *text, struct settings *settings, struct error *error)
{
    /* `--record -- program` would otherwise leave a file named "--". */
    if (text[0] == '-' || descriptor_of_path(text) >= 0)
        return error_set(error, -EINVAL, "expected the name of a file, such as job.rec");
    return parse_output(text, settings->record, error);
}

int settings_parse_log_level(const char *text, enum log_level *level, struct error *error)
{
    static const char *const names[] = {
        [LOG_ERROR] = "quiet",
        [LOG_WARN] = "warn",
        [LOG_INFO] = "info",
        [LOG_DEBUG] = "debug",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (is_word(text, names[i])) {
            *level = (enum log_level)i;
            return 0;
        }
    }
    return error_set(error, -EINVAL, "expected quiet, warn, info or debug");
}

static int parse_log(const char *text, struct settings *settings, struct error *error)
{
    return settings_parse_log_level(text, &settings->log, error);
}

/* Parsed in this order, so a setting may check itself against those above it. */
const struct setting settings_table[] = {
    {
        .flag = "local-memory",
        .variable = "FARPAGE_LOCAL_MEMORY",
        .short_flag = 'm',
        .argument = "SIZE",
        .help = "Local memory for the paged memory of the whole job, 16M at least",
        .default_help = "a safe share of the free memory",
        .parse = parse_local_memory,
    },
    {
        .flag = "servers",
        .variable = "FARPAGE_SERVERS",
        .argument = "LIST",
        .help = "Memory servers: [tcp://|rdma://]HOST[:PORT] with commas, or @FILE",
        .default_help = "none: this machine's disk",
        .parse = parse_servers,
    },
    {
        .flag = "max-far-memory",
        .variable = "FARPAGE_MAX_FAR_MEMORY",
        .argument = "SIZE",
        .help = "The most that the job may keep far",
        .default_help = "what the store can hold",
        .parse = parse_max_far_memory,
    },
    {
        .flag = "spill-dir",
        .variable = "FARPAGE_SPILL_DIR",
        .argument = "DIR|none",
        .help = "Where pages go on this machine's disk, when no server takes them",
        .default_help = "TMPDIR if it is on a local disk, else /var/tmp",
        .parse = parse_spill_dir,
    },
    {
        .flag = "max-spill",
        .variable = "FARPAGE_MAX_SPILL",
        .argument = "SIZE",
        .help = "The most that the job may keep on that disk",
        .default_help = "half of what is free there",
        .parse = parse_max_spill,
    },
    {
        .flag = "store-numa-node",
        .variable = "FARPAGE_STORE_NUMA_NODE",
        .argument = "N",
        .help = "Keep far pages in memory, not on a disk: on a CXL node or another socket",
        .default_help = "none",
        .parse = parse_store_numa_node,
    },
    {
        .flag = "redundancy",
        .variable = "FARPAGE_REDUNDANCY",
        .argument = "none|mirror|K+M",
        .help = "Survive lost servers: K+M needs that many, and survives the loss of M",
        .default_value = "none",
        .parse = parse_redundancy,
    },
    {
        .flag = "coder",
        .variable = "FARPAGE_CODER",
        .argument = "auto|cpu|cuda",
        .help = "Where parities are computed; auto takes the CPU",
        .default_value = "auto",
        .parse = parse_coder,
    },
    {
        .flag = "job-name",
        .variable = "FARPAGE_JOB_NAME",
        .argument = "TEXT",
        .help = "What servers call the job in their logs and metrics",
        .default_help = "the program's name",
        .parse = parse_job_name,
    },
    {
        .flag = "key-file",
        .variable = "FARPAGE_KEY_FILE",
        .argument = "FILE",
        .help = "The pool's key, as `farpage keygen` writes it",
        .default_help = "none",
        .parse = parse_key_file,
    },
    {
        .flag = "encrypt",
        .variable = "FARPAGE_ENCRYPT",
        .argument = "on|off",
        .help = "Servers and the network see only ciphertext",
        .default_help = "on with a key",
        .parse = parse_encrypt,
    },
    {
        .flag = "compress",
        .variable = "FARPAGE_COMPRESS",
        .argument = "auto|on|off",
        .help = "Compress far pages with LZ4; auto does so where it pays",
        .default_value = "auto",
        .parse = parse_compress,
    },
    {
        .flag = "prefetch",
        .variable = "FARPAGE_PREFETCH",
        .argument = "on|off",
        .help = "Fetch pages before the program asks for them",
        .default_value = "on",
        .parse = parse_prefetch,
    },
    {
        .flag = "prefetch-pages",
        .variable = "FARPAGE_PREFETCH_PAGES",
        .argument = "N",
        .help = "The pages in one prefetch request",
        .default_value = "32",
        .parse = parse_prefetch_pages,
    },
    {
        .flag = "queue-depth",
        .variable = "FARPAGE_QUEUE_DEPTH",
        .argument = "N",
        .help = "The most requests in flight on one connection",
        .default_value = "64",
        .parse = parse_queue_depth,
    },
    {
        .flag = "fault-threads",
        .variable = "FARPAGE_FAULT_THREADS",
        .argument = "N",
        .help = "Threads that handle faults",
        .default_help = "half the job's CPUs, from 2 to 4",
        .parse = parse_fault_threads,
    },
    {
        .flag = "server-timeout",
        .variable = "FARPAGE_SERVER_TIMEOUT",
        .argument = "DURATION",
        .help = "How long to wait for a server whose pages exist nowhere else, or for room",
        .default_help = "30min, or 30s for a server that is not running",
        .parse = parse_server_timeout,
    },
    {
        .flag = "rdma-traffic-class",
        .variable = "FARPAGE_RDMA_TRAFFIC_CLASS",
        .argument = "N",
        .help = "The traffic class that lossless RoCE is set up for, from 0 to 255",
        .default_help = "the server's, else the system's",
        .parse = parse_rdma_traffic_class,
    },
    {
        .flag = "stats",
        .variable = "FARPAGE_STATS",
        .argument = "FILE",
        .help = "Write the counters as JSON when the job ends",
        .default_help = "none",
        .parse = parse_stats,
    },
    {
        .flag = "record",
        .variable = "FARPAGE_RECORD",
        .argument = "FILE",
        .help = "Keep a trace of the job's paging, for `farpage report` and `farpage tune`",
        .default_help = "none",
        .parse = parse_record,
    },
    {
        .flag = "log",
        .variable = "FARPAGE_LOG",
        .argument = "quiet|warn|info|debug",
        .help = "How much to say on stderr",
        .default_value = "warn",
        .parse = parse_log,
    },
};

const size_t settings_count = COUNT_OF(settings_table);

uint32_t settings_count_cpus(void)
{
    cpu_set_t cpus[MAX_CPUS / CPU_SETSIZE] = {0};
    sched_getaffinity(0, sizeof cpus, cpus);
    return (uint32_t)CPU_COUNT_S(sizeof cpus, cpus);
}

uint32_t settings_default_fault_threads(uint64_t cpus)
{
    return (uint32_t)min_u64(max_u64(cpus / 2, FEWEST_DEFAULT_FAULT_THREADS),
                             MOST_DEFAULT_FAULT_THREADS);
}

const struct setting *settings_find(const char *assignment, const char **value)
{
    const char *name = assignment + strspn(assignment, " -");
    size_t length = strcspn(name, " =");
    const char *equals = name + length + strspn(name + length, " ");
    for (size_t i = 0; i < settings_count && *equals == '='; i++) {
        const struct setting *setting = &settings_table[i];
        const char *known = *name == 'F' ? setting->variable : setting->flag;
        if (strlen(known) == length && strncmp(name, known, length) == 0) {
            *value = equals + 1;
            return setting;
        }
    }
    return NULL;
}

int settings_load(struct settings *settings, struct error *error)
{
    return settings_load_with(settings, NULL, error);
}

int settings_load_with(struct settings *settings, const char *const *assignments,
                       struct error *error)
{
    const char *texts[COUNT_OF(settings_table)];
    for (size_t i = 0; i < settings_count; i++)
        texts[i] = getenv(settings_table[i].variable);
    for (; assignments && *assignments; assignments++) {
        const char *value;
        const struct setting *setting = settings_find(*assignments, &value);
        if (!setting)
            return error_set(error, -EINVAL,
                             "'%.200s' is not a setting; write it as in 'local-memory=1G', with a "
                             "flag that `farpage run --help` lists",
                             *assignments);
        texts[setting - settings_table] = value;
    }

    *settings = (struct settings){
        .store_numa_node = ANY_NUMA_NODE,
        .rdma_traffic_class = NO_TRAFFIC_CLASS,
        .fault_threads = settings_default_fault_threads(settings_count_cpus()),
        .spill = SPILL_DEFAULT,
        .server_timeout = DEFAULT_SERVER_TIMEOUT,
        .connect_timeout = DEFAULT_CONNECT_TIMEOUT,
        .waits_for_room = true,
    };
    const char *temporary = getenv("TMPDIR");
    if (temporary && *temporary && make_absolute(temporary, settings->spill_dir) < 0)
        settings->spill_dir[0] = '\0';
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];
        const char *text = texts[i];
        if (!text || !*text)
            text = setting->default_value;
        int status = text ? setting->parse(text, settings, error) : 0;
        if (status < 0)
            return error_set(error, status, "--%s (%s) '%.200s': %s", setting->flag,
                             setting->variable, text, error->text);
    }
    return 0;
}

static bool is_unknown(const char *assignment)
{
    if (!starts_with(assignment, "FARPAGE_") || starts_with(assignment, "FARPAGE_MEMSERVER_") ||
        starts_with(assignment, "FARPAGE_INTERNAL_"))
        return false;
    for (size_t i = 0; i < settings_count; i++) {
        const char *variable = settings_table[i].variable;
        if (starts_with(assignment, variable) && assignment[strlen(variable)] == '=')
            return false;
    }
    return true;
}

void settings_warn_of_unknown_variables(void)
{
    for (char **assignment = environ; assignment && *assignment; assignment++) {
        if (is_unknown(*assignment))
            log_line(LOG_WARN,
                     "ignoring %.*s, which is not a setting; `farpage run --help` lists them",
                     (int)strcspn(*assignment, "="), *assignment);
    }
}

void settings_print_help(FILE *out)
{
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];
        fputs("  ", out);
        if (setting->short_flag)
            fprintf(out, "-%c, ", setting->short_flag);
        fprintf(out, "--%s %s\n        %s\n        %s; default: %s\n", setting->flag,
                setting->argument, setting->help, setting->variable,
                setting->default_value ? setting->default_value : setting->default_help);
    }
}
