/* farpage tune: settings for a recorded job, on the servers as they measure now. */

#include "advice.h"
#include "base/quantity.h"
#include "options/command.h"
#include "options/json.h"
#include "settings/table.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT_VARIABLE "FARPAGE_SERVER_TIMEOUT"
#define DEFAULT_TIMEOUT "5s"
#define AS_RECORDED UINT32_MAX

enum {
    SCHEMA_VERSION = 1
};

struct request {
    const char *path;
    int path_count;
    const char *budget; /* As typed. */
    bool json;
    struct goals goals;
};

/* "1.5", "1.5x" and "50%" all mean the same. */
static int parse_slowdown(const char *text, void *field, struct error *error)
{
    double *factor = field;
    char *end;
    *factor = strtod(text, &end);
    end += strspn(end, " ");
    if (*end == '%')
        *factor = 1 + *factor / 100;
    end += strncmp(end, "×", strlen("×")) == 0 ? strlen("×") : *end && strchr("%xX", *end);
    if (end[strspn(end, " ")] || !strpbrk(text, "0123456789") || !isfinite(*factor) || *factor < 1)
        return error_set(
            error, -EINVAL,
            "expected a factor of at least 1, such as 1.5, or a percentage, such as 50%%");
    return 0;
}

static int parse_budget(const char *text, void *target, struct error *error)
{
    struct request *request = target;
    uint64_t bytes = 0;
    int status = size_parse(text, &bytes, error);
    request->budget = text;
    request->goals.budget_pages = max_u64(bytes / PAGE_BYTES, 1);
    return status;
}

static int take_path(const char *text, void *target, struct error *error)
{
    (void)error;
    struct request *request = target;
    request->path = text;
    request->path_count++;
    return 0;
}

static const struct option_spec options[] = {
    {"servers", "LIST", "The servers to measure", .default_help = "none",
     .variable = SERVERS_VARIABLE, .type = OPTION_EXPORTED},
    {"key-file", "FILE", "The pool's key", .default_help = "none", .variable = "FARPAGE_KEY_FILE",
     .type = OPTION_EXPORTED},
    {"server-timeout", "DURATION", "How long to wait for a server", .default_help = DEFAULT_TIMEOUT,
     .variable = TIMEOUT_VARIABLE, .type = OPTION_EXPORTED},
    {"max-slowdown", "FACTOR", "Find the least local memory that keeps to this, such as 1.5 or 50%",
     .parse = parse_slowdown, INTO(request, goals.max_slowdown)},
    {"local-memory", "SIZE", "Tune for this budget",
     .default_help = "the recorded one, which is the least", .short_flag = 'm',
     .parse = parse_budget},
    {"survive", "N", "The servers that the job may lose at once", .default_help = "as recorded",
     .type = OPTION_COUNT, INTO(request, goals.losses), .most = MAX_PARITY_CHUNKS},
    {"json", NULL, "Print JSON in place of the settings", .type = OPTION_SWITCH,
     INTO(request, json)},
    {0},
};

static const struct command command = {
    .name = "farpage tune",
    .synopsis = "[FLAG]... FILE",
    .description =
        "Measures the servers, replays the recording FILE through the pager's policies,\n"
        "and prints settings that a shell can source, each with its reason.",
    .epilogue = "The status is 0 on success, 1 if a server cannot be measured, and 125 for a bad\n"
                "argument or recording.",
    .options = options,
    .operand = take_path,
};

/* Returns 0 after --help, and more if there is a job to tune. */
static int read_arguments(int argc, char **argv, struct request *request, struct error *error)
{
    *request = (struct request){.goals.losses = AS_RECORDED};
    int status = command_parse(&command, argc, argv, request, error);
    if (status > 0 && request->path_count != 1)
        return error_set(error, -EINVAL, "name one recording, as in `farpage tune job.rec`");
    if (status > 0 && request->goals.budget_pages && request->goals.max_slowdown > 0)
        return error_set(error, -EINVAL,
                         "--max-slowdown chooses the local memory: give it or --local-memory");
    return status;
}

/* What an earlier run of this command chose must not sway the next, but it needs the servers. */
static int load_settings(struct settings *settings, struct error *error)
{
    const char *const *heeded = WORDS("servers", "key-file", "encrypt", "server-timeout");
    setenv(TIMEOUT_VARIABLE, DEFAULT_TIMEOUT, 0);
    for (size_t i = 0; i < settings_count; i++)
        if (option_find_word(heeded, settings_table[i].flag) < 0)
            unsetenv(settings_table[i].variable);
    int status = address_list_capture_variable(error);
    return status < 0 ? status : settings_load(settings, error);
}

static int settle_goals(struct request *request, const struct recorded_job *job, size_t servers,
                        struct error *error)
{
    struct goals *goals = &request->goals;
    if (goals->budget_pages == 0)
        goals->budget_pages = job->budget_pages;
    if (goals->budget_pages < job->budget_pages)
        return error_set(error, -ERANGE,
                         "--local-memory '%.200s' is below the recorded %s, where a recording "
                         "cannot see: record the job again with that much",
                         request->budget, SIZE_TEXT(job->budget_pages * PAGE_BYTES));
    if (goals->losses == AS_RECORDED)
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
    json_print(stdout, root, 6);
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
    struct request request;
    struct recording recording;
    struct error error;
    int status = read_arguments(argc, argv, &request, &error);
    if (status <= 0)
        return command_exit_status(status, &error);
    if (load_settings(&settings, &error) < 0 ||
        recording_read(request.path, &recording, &error) < 0)
        return command_exit_status(-EINVAL, &error);
    status = tune(&request, &settings, &recording, &error);
    if (status != EXIT_SUCCESS)
        log_line(LOG_ERROR, "%s", error.text);
    recording_free(&recording);
    return status;
}
