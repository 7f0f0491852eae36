/* farpage tune: settings for a recorded job, on the servers as they measure now. */

#include "advice.h"
#include "base/quantity.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SCHEMA_VERSION = 1
};

enum flag {
    NO_FLAG = 1, /* What getopt_long() returns for an argument. */
    FLAG_HELP = 'h',
    FLAG_BUDGET = 'm',
    FLAG_SETTING = 256,
    FLAG_MAX_SLOWDOWN,
    FLAG_SURVIVE,
    FLAG_JSON,
};

struct request {
    const char *path;
    const char *budget; /* As typed. */
    bool json;
    bool has_losses;
    struct goals goals;
};

static void print_help(void)
{
    puts("usage: farpage tune [FLAG]... FILE\n\n"
         "Measures the servers, replays the recording FILE through the pager's policies,\n"
         "and prints settings that a shell can source, each with its reason.\n\n"
         "  --servers LIST\n"
         "        The servers to measure; default: FARPAGE_SERVERS, else none\n"
         "  --key-file FILE\n"
         "        The pool's key; default: FARPAGE_KEY_FILE\n"
         "  --server-timeout DURATION\n"
         "        How long to wait for a server; default: 5s\n"
         "  --max-slowdown FACTOR\n"
         "        Find the least local memory that keeps to this, such as 1.5 or 50%\n"
         "  -m, --local-memory SIZE\n"
         "        Tune for this budget; default: the recorded one, which is the least\n"
         "  --survive N\n"
         "        The servers that the job may lose at once; default: as recorded\n"
         "  --json\n"
         "        Print JSON in place of the settings\n\n"
         "The status is 0 on success, 1 if a server cannot be measured, and 125 for a bad\n"
         "argument or recording.");
}

/* "1.5", "1.5x" and "50%" all mean the same. */
static int parse_slowdown(const char *text, double *factor, struct error *error)
{
    char *end;
    *factor = strtod(text, &end);
    end += strspn(end, " ");
    if (*end == '%')
        *factor = 1 + *factor / 100;
    end += strncmp(end, "×", strlen("×")) == 0 ? strlen("×") : *end && strchr("%xX", *end);
    if (end[strspn(end, " ")] || !strpbrk(text, "0123456789") || !isfinite(*factor) || *factor < 1)
        return error_set(error, -EINVAL,
                         "--max-slowdown '%.200s': expected a factor of at least 1, such as 1.5, "
                         "or a percentage, such as 50%%",
                         text);
    return 0;
}

static int parse_own(int flag, const char *text, struct request *request, struct error *error)
{
    uint64_t number = 0;
    int status;
    if (flag == FLAG_MAX_SLOWDOWN)
        return parse_slowdown(text, &request->goals.max_slowdown, error);
    if (flag == FLAG_BUDGET) {
        status = size_parse(text, &number, error);
        request->budget = text;
        request->goals.budget_pages = max_u64(number / PAGE_BYTES, 1);
    } else {
        status = count_parse(text, 0, MAX_PARITY_CHUNKS, &number, error);
        request->goals.losses = (uint32_t)number;
        request->has_losses = true;
    }
    return status < 0
               ? error_set(error, status, "--%s '%.200s': %s",
                           flag == FLAG_BUDGET ? "local-memory" : "survive", text, error->text)
               : 0;
}

static void export_setting(const char *flag, const char *value)
{
    for (size_t i = 0; i < settings_count; i++)
        if (strcmp(settings_table[i].flag, flag) == 0)
            setenv(settings_table[i].variable, value, 1);
}

/* Returns 1 if the user asked for help. */
static int read_arguments(int argc, char **argv, struct request *request, struct error *error)
{
    static const struct option flags[] = {
        {"servers", required_argument, NULL, FLAG_SETTING},
        {"key-file", required_argument, NULL, FLAG_SETTING},
        {"server-timeout", required_argument, NULL, FLAG_SETTING},
        {"max-slowdown", required_argument, NULL, FLAG_MAX_SLOWDOWN},
        {"local-memory", required_argument, NULL, FLAG_BUDGET},
        {"survive", required_argument, NULL, FLAG_SURVIVE},
        {"json", no_argument, NULL, FLAG_JSON},
        {"help", no_argument, NULL, FLAG_HELP},
        {0},
    };
    int status = 0;
    int files = 0;
    for (int flag, which, index = 1;
         status == 0 && (flag = getopt_long(argc, argv, "-:hm:", flags, &which)) >= 0;
         index = optind) {
        if (flag == FLAG_HELP)
            return 1;
        if (flag == '?')
            return error_set(error, -EINVAL, "unknown flag '%.200s': see `farpage tune --help`",
                             argv[index]);
        if (flag == FLAG_JSON) {
            request->json = true;
        } else if (flag == NO_FLAG) {
            request->path = optarg;
            files++;
        } else if (flag == ':' || !*optarg) {
            status = error_set(error, -EINVAL, "%.200s needs a value: see `farpage tune --help`",
                               argv[index]);
        } else if (flag == FLAG_SETTING) {
            export_setting(flags[which].name, optarg);
        } else {
            status = parse_own(flag, optarg, request, error);
        }
    }
    if (optind < argc)
        request->path = argv[optind];
    if (status == 0 && files + argc - optind != 1)
        return error_set(error, -EINVAL, "name one recording, as in `farpage tune job.rec`");
    if (status == 0 && request->goals.budget_pages && request->goals.max_slowdown > 0)
        return error_set(error, -EINVAL,
                         "--max-slowdown chooses the local memory: give it or --local-memory");
    return status;
}

/* What an earlier run of this command chose must not sway the next, but it needs the servers. */
static int load_settings(struct settings *settings, struct error *error)
{
    static const char *const heeded[] = {"servers", "key-file", "encrypt", "server-timeout"};
    setenv("FARPAGE_SERVER_TIMEOUT", "5s", 0);
    for (size_t i = 0; i < settings_count; i++) {
        bool is_heeded = false;
        for (size_t j = 0; j < COUNT_OF(heeded); j++)
            is_heeded |= strcmp(settings_table[i].flag, heeded[j]) == 0;
        if (!is_heeded)
            unsetenv(settings_table[i].variable);
    }
    int status = address_list_capture_variable(error);
    return status < 0 ? status : settings_load(settings, error);
}

static int settle_goals(struct request *request, const struct recorded_job *job, size_t servers,
                        struct error *error)
{
    struct goals *goals = &request->goals;
    char recorded[QUANTITY_TEXT_BYTES];
    if (goals->budget_pages == 0)
        goals->budget_pages = job->budget_pages;
    if (goals->budget_pages < job->budget_pages)
        return error_set(error, -ERANGE,
                         "--local-memory '%.200s' is below the recorded %s, where a recording "
                         "cannot see: record the job again with that much",
                         request->budget, size_format(job->budget_pages * PAGE_BYTES, recorded));
    if (!request->has_losses)
        goals->losses = servers > 0 ? (uint32_t)job->parity_chunks : 0;
    if (goals->losses > 0 && servers <= goals->losses)
        return error_set(error, -EINVAL,
                         "to survive the loss of %u, a job needs %u servers, and --servers names "
                         "%zu: add servers, or lower --survive",
                         goals->losses, goals->losses + 1, servers);
    return 0;
}

static const char *member(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* The command is printable, so it stays within its comment. Only an IPv6 address needs quotes. */
static void print_for_shell(const struct recording *recording, const struct advice *advice)
{
    size_t i;
    json_t *item;
    double seconds = advice->prediction.slowdown * advice->native_seconds;
    printf("# For: %s\n# Predicted: %.*f s, or %.2f times as long as with all memory local.\n",
           recording->job.command, seconds < 100 ? 2 : 0, seconds, advice->prediction.slowdown);
    json_array_foreach(advice->warnings, i, item) printf("# Note: %s\n", json_string_value(item));
    json_array_foreach(advice->settings, i, item)
    {
        const char *quote = strchr(member(item, "value"), '[') ? "'" : "";
        printf("\n# %s\n%s=%s%s%s\n", member(item, "reason"), member(item, "variable"), quote,
               member(item, "value"), quote);
    }
    fputs("\nexport", stdout);
    json_array_foreach(advice->settings, i, item) printf(" %s", member(item, "variable"));
    putchar('\n');
}

static void print_json(const struct recording *recording, const struct advice *advice)
{
    const struct prediction *prediction = &advice->prediction;
    json_t *root =
        json_pack("{si ss sO sO s{sf sf sI sI}}", "schema_version", SCHEMA_VERSION, "command",
                  recording->job.command, "settings", advice->settings, "warnings",
                  advice->warnings, "predicted", "seconds",
                  prediction->slowdown * advice->native_seconds, "slowdown", prediction->slowdown,
                  "demand_fetches", (json_int_t)fmin(prediction->demand_fetches, 0x1p62),
                  "pages_fetched", (json_int_t)fmin(prediction->pages_fetched, 0x1p62));
    json_dumpf(root, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(root);
}

static int tune(struct request *request, const struct settings *settings,
                const struct recording *recording, struct error *error)
{
    static struct cluster cluster;
    if (settle_goals(request, &recording->job, settings->servers.count, error) < 0)
        return EXIT_FARPAGE;
    if (cluster_measure(settings, recording_totals(recording), &cluster, error) < 0)
        return EXIT_FAILURE;

    struct advice advice = advise(recording, &cluster, settings, request->goals);
    (request->json ? print_json : print_for_shell)(recording, &advice);
    json_decref(advice.settings);
    json_decref(advice.warnings);
    if (fflush(stdout) == 0)
        return EXIT_SUCCESS;
    error_set(error, -errno, "cannot write the settings: %s", strerror(errno));
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static struct settings settings;
    struct request request = {0};
    struct recording recording;
    struct error error;
    int status = read_arguments(argc, argv, &request, &error);
    if (status == 1) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (status < 0 || load_settings(&settings, &error) < 0 ||
        recording_read(request.path, &recording, &error) < 0) {
        log_line(LOG_ERROR, "%s", error.text);
        return EXIT_FARPAGE;
    }
    status = tune(&request, &settings, &recording, &error);
    if (status != EXIT_SUCCESS)
        log_line(LOG_ERROR, "%s", error.text);
    recording_free(&recording);
    return status;
}
