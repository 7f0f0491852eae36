#include "../commands.h"
#include "../process/child.h"
#include "../process/job_runner.h"
#include "base/log.h"
#include "base/text.h"
#include "settings/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The points of a sweep, which are also the indexes of its results. The shares follow. */
enum {
    POINT_NATIVE,
    POINT_FITS,
    POINT_FIRST_SHARE,
};

enum {
    EXIT_NOT_STARTED = 126, /* From here on, a status is a failure to start or a signal. */
};

struct run {
    struct outcome outcome;
    unsigned char output_digest[SHA256_DIGEST_LENGTH];
};

struct sweep {
    struct results results;
    const char *input;
    struct option_list shares;
    uint64_t peak;
    bool any_output;
    struct job_runner runner;

    struct run reference;
    uint64_t native_wall_time; /* In the current repeat. */
};

static const struct table tables[] = {
    {"local",
     {{"budget", "budget", PLAIN, NULL},
      {"seconds", "seconds", SPREAD, NULL},
      {"slowdown", "slowdown", SPREAD | CURVE,
       "Slowdown against native, by local memory as a share of the native peak"},
      {"program CPU s", "program_cpu_seconds", PLAIN, NULL},
      {"pager CPU s", "pager_cpu_seconds", PLAIN, NULL},
      {"server CPU s", "server_cpu_seconds", PLAIN, NULL}}},
    {"local",
     {{"faults", "faults", PLAIN, NULL},
      {"demand", "demand_fetches", PLAIN, NULL},
      {"fetched", "pages_fetched", CURVE, "Pages fetched"},
      {"written", "pages_written", PLAIN, NULL},
      {"p50 us", "fault_p50_us", SPREAD, NULL},
      {"p99 us", "fault_p99_us", SPREAD, "Fault p99 in the pager, µs"},
      {"p99.9 us", "fault_p999_us", SPREAD, NULL}}},
    {0},
};

/* A file and not a pipe, so that no reader competes with the command for a core. */
static int open_scratch(struct error *error)
{
    const char *directory = getenv("TMPDIR");
    directory = directory && *directory ? directory : "/tmp";
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/farpage-bench.XXXXXX", directory);
    int file = mkostemp(path, O_CLOEXEC);
    if (file < 0)
        return error_set(error, -errno, "cannot keep the command's output in '%s': %s; set TMPDIR",
                         directory, strerror(errno));
    unlink(path);
    return file;
}

static int digest_file(int file, unsigned char digest[SHA256_DIGEST_LENGTH], struct error *error)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool working = context && EVP_DigestInit_ex(context, EVP_sha256(), NULL);
    char block[64 * KIB];
    ssize_t length = 0;
    for (off_t at = 0; working && (length = pread(file, block, sizeof block, at)) > 0; at += length)
        working = EVP_DigestUpdate(context, block, (size_t)length);
    working = working && length == 0 && EVP_DigestFinal_ex(context, digest, NULL);
    EVP_MD_CTX_free(context);
    return working ? 0 : error_set(error, -EIO, "cannot read the command's output back");
}

static int run_once(struct sweep *sweep, uint64_t budget, struct run *run, struct error *error)
{
    int output = open_scratch(error);
    if (output < 0)
        return output;
    int status = job_runner_run(&sweep->runner, budget, sweep->results.program, sweep->input,
                                output, &run->outcome, error);
    if (status == 0)
        status = digest_file(output, run->output_digest, error);
    close(output);
    return status;
}

static int compare_with_reference(const struct sweep *sweep, const struct run *run,
                                  const char *name, struct error *error)
{
    const struct run *reference = &sweep->reference;
    if (run->outcome.status != reference->outcome.status)
        return error_set(error, -EPROTO,
                         "at '%s' the status was %d, but %d in the first native run", name,
                         run->outcome.status, reference->outcome.status);
    if (!sweep->any_output &&
        memcmp(run->output_digest, reference->output_digest, sizeof run->output_digest) != 0)
        return error_set(error, -EPROTO,
                         "at '%s' the output differed from the first native run's; if this "
                         "command's output varies by itself, give --any-output",
                         name);
    return 0;
}

static int add_statistics(const struct sweep *sweep, json_t *result, struct error *error)
{
    static const char *const counts[] = {"faults",        "demand_fetches",   "pages_fetched",
                                         "pages_written", "peak_local_bytes", "peak_far_bytes",
                                         "stall_seconds"};
    static const char *const quantiles[] = {"fault_p50_us", "fault_p99_us", "fault_p999_us"};
    json_auto_t *statistics = json_load_file(sweep->runner.statistics_path, 0, NULL);
    if (!statistics)
        return error_set(error, -EBADMSG, "the job left no statistics");
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        figure_add(result, counts[i], json_number_value(json_object_get(statistics, counts[i])));
    if (json_number_value(json_object_get(statistics, "faults")) > 0)
        for (size_t i = 0; i < COUNT_OF(quantiles); i++)
            figure_add(result, quantiles[i],
                       json_number_value(json_object_get(statistics, quantiles[i])));
    return 0;
}

static uint64_t budget_at(const struct sweep *sweep, size_t point)
{
    if (point == POINT_NATIVE)
        return 0;
    if (point == POINT_FITS)
        return page_ceil(4 * sweep->peak + GIB);
    uint64_t share = sweep->shares.items[point - POINT_FIRST_SHARE];
    return page_ceil(sweep->peak * share / 100);
}

static int measure_point(struct sweep *sweep, size_t point, uint64_t repeat, struct error *error)
{
    const char *name =
        point == POINT_NATIVE ? "native"
        : point == POINT_FITS
            ? "fits"
            : SHORT_TEXT("%" PRIu64 "%%", sweep->shares.items[point - POINT_FIRST_SHARE]);
    json_t *result = results_row(&sweep->results, point, name);
    uint64_t budget = budget_at(sweep, point);
    if (budget > 0) {
        json_set_text(result, "budget", SIZE_TEXT(budget));
        json_set_count(result, "budget_bytes", budget);
    }
    pid_t server = point == POINT_NATIVE ? 0 : sweep->runner.server;
    uint64_t server_cpu_before = cpu_time_of(server);
    struct run run = {0};
    int status = run_once(sweep, budget, &run, error);
    if (status == 0)
        status = compare_with_reference(sweep, &run, name, error);
    if (status < 0)
        return status;

    const struct outcome *outcome = &run.outcome;
    if (point == POINT_NATIVE)
        sweep->native_wall_time = outcome->wall_time;
    double seconds = (double)outcome->wall_time / SECOND;
    figure_add(result, "seconds", seconds);
    figure_add(result, "slowdown", (double)outcome->wall_time / (double)sweep->native_wall_time);
    figure_add(result, "program_cpu_seconds", (double)outcome->program_cpu_time / SECOND);
    if (server != 0)
        figure_add(result, "server_cpu_seconds",
                   (double)(cpu_time_of(server) - server_cpu_before) / SECOND);
    results_tell(&sweep->results, repeat, name, SHORT_TEXT("%.3f s", seconds));
    if (point == POINT_NATIVE)
        return 0;
    figure_add(result, "pager_cpu_seconds", (double)outcome->orphan_cpu_time / SECOND);
    return add_statistics(sweep, result, error);
}

/* It is not timed, because it also brings the command's files into the page cache. */
static int take_reference(struct sweep *sweep, struct error *error)
{
    log_line(LOG_INFO, "running natively, for the peak and the right output");
    int status = run_once(sweep, 0, &sweep->reference, error);
    const struct outcome *outcome = &sweep->reference.outcome;
    if (status < 0)
        return status;
    if (outcome->status >= EXIT_NOT_STARTED)
        return error_set(error, -ECHILD, "the command fails natively, with status %d",
                         outcome->status);
    if (outcome->status != 0)
        log_line(LOG_WARN, "the command's native status is %d", outcome->status);
    if (sweep->peak == 0)
        sweep->peak = outcome->peak_bytes;
    return 0;
}

static void drop_shares_below_least_budget(struct sweep *sweep)
{
    struct option_list *shares = &sweep->shares;
    size_t kept = 0;
    for (size_t i = 0; i < shares->count; i++) {
        uint64_t bytes = budget_at(sweep, POINT_FIRST_SHARE + i);
        if (bytes >= MIN_LOCAL_MEMORY)
            shares->items[kept++] = shares->items[i];
        else
            log_line(LOG_WARN, "leaving out %" PRIu64 "%%: it is %s, and a job needs %s",
                     shares->items[i], SIZE_TEXT(bytes), SIZE_TEXT(MIN_LOCAL_MEMORY));
    }
    shares->count = kept;
}

static json_t *join_words(const char *const *words)
{
    char *line = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&line, &length);
    if (!out)
        return NULL;
    for (size_t i = 0; words[i]; i++) {
        const char *quote = !words[i][0] || strchr(words[i], ' ') ? "'" : "";
        fprintf(out, "%s%s%s%s", i > 0 ? " " : "", quote, words[i], quote);
    }
    fclose(out);
    json_t *text = json_text(line);
    free(line);
    return text;
}

static void describe(struct sweep *sweep)
{
    json_t *settings = sweep->results.settings;
    json_object_set_new(settings, "command", join_words(sweep->results.program));
    job_runner_describe(&sweep->runner, settings);
    json_set_text(settings, "peak", SIZE_TEXT(sweep->peak));
    json_set_count(settings, "repeats", sweep->results.repeats);
    json_set_count(settings, "status", (uint64_t)sweep->reference.outcome.status);
    json_set_text(settings, "output", sweep->any_output ? "not compared" : "same as native");
}

/* Repeats are the outer loop, so that each run is compared with a native one close in time. */
static int measure_points(struct sweep *sweep, struct error *error)
{
    int status = take_reference(sweep, error);
    if (status < 0)
        return status;
    drop_shares_below_least_budget(sweep);
    size_t points = POINT_FIRST_SHARE + sweep->shares.count;
    for (uint64_t repeat = 1; repeat <= sweep->results.repeats; repeat++)
        for (size_t point = 0; point < points && status == 0; point++)
            status = measure_point(sweep, point, repeat, error);
    describe(sweep);
    return status;
}

static const struct option_spec options[] = {
    {"shares", "LIST", "Local memory, in percent of the native peak", "100,75,50,25,10",
     INTO(sweep, shares), .type = OPTION_COUNT, .least = 1, .most = 1000},
    {"peak", "SIZE", "The native peak, if it is not that of the command's largest process",
     INTO(sweep, peak), .type = OPTION_SIZE, .least = MIB, .most = 8192 * GIB},
    JOB_RUNNER_FLAGS(sweep),
    {"input", "FILE", "The command's standard input", "/dev/null", INTO(sweep, input),
     .type = OPTION_TEXT},
    {"any-output", NULL, "Compare only the status, for a command whose output varies",
     INTO(sweep, any_output), .type = OPTION_SWITCH},
    REPEATS_FLAG("Runs at each point"),
    RESULTS_FLAGS,
    {0},
};

static int check_input(const struct sweep *sweep, struct error *error)
{
    struct stat input;
    if (stat(sweep->input, &input) != 0 || access(sweep->input, R_OK) != 0)
        return error_set(error, -errno, "--input '%s': %s", sweep->input, strerror(errno));
    if (!S_ISREG(input.st_mode) && !S_ISCHR(input.st_mode))
        return error_set(error, -EINVAL, "--input '%s': give a file that every run can read anew",
                         sweep->input);
    return 0;
}

static int measure(void *target, struct error *error)
{
    struct sweep *sweep = target;
    int status = check_input(sweep, error);
    if (status < 0)
        return status;
    status = job_runner_open(&sweep->runner, error);
    if (status == 0)
        status = measure_points(sweep, error);
    job_runner_close(&sweep->runner);
    return status;
}

const struct benchmark sweep_benchmark = {
    .command =
        {.name = "farpage-bench sweep",
         .synopsis = "[FLAG]... -- COMMAND [ARGUMENT]...",
         .description =
             "Times COMMAND natively, under farpage with ample local memory, and then with less\n"
             "and less. Every run must give the native status and standard output.",
         .no_program = "no command to measure: name it last, after --",
         .options = options},
    .title = "A command with less and less local memory: median (min..max) over the repeats",
    .tables = tables,
    .plan_bytes = sizeof(struct sweep),
    .measure = measure,
};
