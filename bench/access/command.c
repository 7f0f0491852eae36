#include "options/command.h"
#include "../commands.h"
#include "../floor/floor.h"
#include "../process/child.h"
#include "../process/cpus.h"
#include "../process/job_runner.h"
#include "../results/figure.h"
#include "../results/results.h"
#include "base/log.h"
#include "settings/settings.h"
#include "trial_figures.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum mode {
    MODE_READ,
    MODE_WRITE,
};

static const char *const mode_names[] = {[MODE_READ] = "read", [MODE_WRITE] = "write", NULL};

struct benchmark {
    struct option_list patterns;
    struct option_list modes;
    struct option_list threads;
    uint64_t heap;
    uint64_t local_percent;
    uint64_t stride;
    uint64_t repeats;
    uint64_t duration;
    uint64_t warm_up_limit;
    bool busy;
    bool native;
    struct job_runner runner;
    struct results results;

    uint64_t budget; /* 0 when native. */
    char worker[PATH_MAX];
    double floors_us[FLOOR_STEP_COUNT]; /* Of the current repeat. 0 until measured. */
};

static const struct column costs[] = {
    {"access", "name", false},
    {"miss us", "miss_us", true},
    {"x floor", "floor_multiple", true},
    {"floor", "floor", false},
    {"floor us", "floor_us", false},
    {"accesses/s", "accesses_per_second", true},
    {"demand/access", "demand_fetches_per_access", true},
    {0},
};

static const struct column waits[] = {
    {"faults", "name", false},
    {"p50 us", "fault_p50_us", true},
    {"p99 us", "fault_p99_us", true},
    {"p99.9 us", "fault_p999_us", true},
    {"max us", "fault_max_us", false},
    {"slowest thread", "slowest_thread_share", false},
    {0},
};

static const struct column work[] = {
    {"work", "name", false},
    {"program CPU s", "program_cpu_seconds", true},
    {"pager CPU s", "pager_cpu_seconds", true},
    {"server CPU s", "server_cpu_seconds", true},
    {"fetched/access", "fetches_per_access", false},
    {"written/fetched", "writes_per_miss", false},
    {"warm-up %", "warm_up_percent", false},
    {0},
};

static const struct column against_lru[] = {
    {"against exact LRU", "name", false},
    {"LRU misses", "lru_misses", false},
    {"fetched / LRU", "fetches_over_lru", true},
    {"demand / LRU", "demand_fetches_over_lru", true},
    {0},
};

static const struct plot plots[] = {
    {"Cost of a miss, µs", "miss_us", PANEL_BARS},
    {"Cost of a miss, as a multiple of its floor", "floor_multiple", PANEL_BARS},
    {"Accesses a second", "accesses_per_second", PANEL_BARS},
    {"Fault p99, µs", "fault_p99_us", PANEL_BARS},
    {"Pages fetched, as a multiple of the misses of exact LRU", "fetches_over_lru", PANEL_BARS},
    {0},
};

static const struct view view = {
    .title = "The cost of a miss: median (min..max) over the repeats",
    .tables = (const struct column *const[]){costs, waits, work, against_lru, NULL},
    .plots = plots,
};

static size_t case_count(const struct benchmark *benchmark)
{
    return benchmark->patterns.count * benchmark->modes.count * benchmark->threads.count;
}

static struct trial_plan plan_case(const struct benchmark *benchmark, size_t index, uint64_t repeat)
{
    size_t threads = index % benchmark->threads.count;
    size_t mode = index / benchmark->threads.count % benchmark->modes.count;
    size_t pattern = index / benchmark->threads.count / benchmark->modes.count;
    struct trial_plan plan = {
        .workload = {.pattern = (enum pattern)benchmark->patterns.items[pattern],
                     .threads = (uint32_t)benchmark->threads.items[threads],
                     .pages = benchmark->heap / PAGE_BYTES,
                     .stride = benchmark->stride,
                     .seed = repeat},
        .writes = benchmark->modes.items[mode] == MODE_WRITE,
        .native = benchmark->native,
        .warm_up_limit = benchmark->warm_up_limit,
        .duration = benchmark->duration,
        .server = benchmark->runner.server,
    };
    snprintf(plan.statistics_path, sizeof plan.statistics_path, "%s",
             benchmark->runner.statistics_path);
    return plan;
}

static enum floor_step floor_for(const struct benchmark *benchmark, enum pattern pattern)
{
    if (pattern_is_stream(pattern))
        return FLOOR_COPY;
    return benchmark->runner.servers ? FLOOR_TCP_FAULT : FLOOR_FAULT;
}

static void add_result(struct benchmark *benchmark, const struct trial_plan *plan)
{
    const char *pattern = pattern_names[plan->workload.pattern];
    const char *mode = mode_names[plan->writes ? MODE_WRITE : MODE_READ];
    char name[64];
    snprintf(name, sizeof name, "%s %s x%u", pattern, mode, plan->workload.threads);
    json_t *result = results_add(&benchmark->results, name);
    json_object_update_new(result, json_pack("{sssssi}", "pattern", pattern, "mode", mode,
                                             "threads", (int)plan->workload.threads));
    if (!benchmark->native)
        json_object_set_new(result, "floor",
                            json_string(floor_name(floor_for(benchmark, plan->workload.pattern))));
}

static int find_floor(struct benchmark *benchmark, const struct workload *workload,
                      double *floor_us, struct error *error)
{
    enum floor_step step = floor_for(benchmark, workload->pattern);
    if (benchmark->floors_us[step] == 0) {
        struct floor_cost cost;
        int status = floor_measure(step, min_u64(workload->pages, FLOOR_PAGES), &cost, error);
        if (status < 0)
            return status;
        benchmark->floors_us[step] = cost.typical_us;
    }
    *floor_us = benchmark->floors_us[step];
    return 0;
}

static int run_worker(struct benchmark *benchmark, int trial_file, struct error *error)
{
    char input[64];
    snprintf(input, sizeof input, "/proc/%d/fd/%d", getpid(), trial_file);
    const char *command[] = {benchmark->worker, NULL};
    struct busy_loops loops = {0};
    struct outcome outcome = {0};
    int status = benchmark->busy ? busy_loops_start(&loops, error) : 0;
    if (status == 0)
        status = job_runner_run(&benchmark->runner, benchmark->budget, command, input,
                                STDERR_FILENO, &outcome, error);
    busy_loops_stop(&loops);
    if (status < 0 || outcome.status == 0)
        return status;
    error_set(error, 0, "the worker ended with status %d", outcome.status);
    /* With this status, farpage or the worker has said why. */
    if (outcome.status == EXIT_FARPAGE)
        error->text[0] = '\0';
    return -ECHILD;
}

static int run_trial(struct benchmark *benchmark, const struct trial_plan *plan, json_t *result,
                     struct error *error)
{
    double floor_us = NAN;
    int status = benchmark->native ? 0 : find_floor(benchmark, &plan->workload, &floor_us, error);
    if (status < 0)
        return status;

    struct trial *trial = MAP_FAILED;
    int file = memfd_create("trial", MFD_CLOEXEC);
    if (file >= 0 && ftruncate(file, sizeof *trial) == 0)
        trial = mmap(NULL, sizeof *trial, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (trial == MAP_FAILED) {
        status = error_set(error, -errno, "cannot make a file in memory: %s", strerror(errno));
    } else {
        trial->plan = *plan;
        status = run_worker(benchmark, file, error);
        if (status == 0)
            status = trial_figures_add(result, trial, benchmark->budget, floor_us, error);
        munmap(trial, sizeof *trial);
    }
    if (file >= 0)
        close(file);
    return status;
}

/* Repeats are the outer loop, so that a slow spell of the machine falls on every case alike. */
static int measure(struct benchmark *benchmark, struct error *error)
{
    size_t cases = case_count(benchmark);
    for (uint64_t repeat = 0; repeat < benchmark->repeats; repeat++) {
        memset(benchmark->floors_us, 0, sizeof benchmark->floors_us);
        for (size_t index = 0; index < cases; index++) {
            struct trial_plan plan = plan_case(benchmark, index, repeat);
            if (repeat == 0)
                add_result(benchmark, &plan);
            json_t *result = json_array_get(benchmark->results.rows, index);
            int status = run_trial(benchmark, &plan, result, error);
            if (status < 0)
                return status;
            struct spread rate = {0};
            figure_get(result, "accesses_per_second", &rate);
            log_line(LOG_INFO, "[%" PRIu64 "/%" PRIu64 "] %s: %.0f accesses a second so far",
                     repeat * cases + index + 1, benchmark->repeats * cases,
                     json_string_value(json_object_get(result, "name")), rate.median);
        }
    }
    return 0;
}

static int choose_budget(struct benchmark *benchmark, struct error *error)
{
    const struct job_runner *runner = &benchmark->runner;
    if (benchmark->native &&
        (runner->loopback || runner->delay > 0 || runner->servers || runner->spill_dir))
        return error_set(
            error, -EINVAL,
            "--native uses no store: leave out --loopback, --delay, --servers and --spill-dir");
    if (benchmark->native)
        return 0;
    benchmark->budget = page_floor(benchmark->heap * benchmark->local_percent / 100);
    if (benchmark->budget < MIN_LOCAL_MEMORY)
        return error_set(error, -EINVAL,
                         "that leaves %s of local memory, and a job needs %s: raise --heap or "
                         "--local",
                         SIZE_TEXT(benchmark->budget), SIZE_TEXT(MIN_LOCAL_MEMORY));
    return 0;
}

static void describe(struct benchmark *benchmark)
{
    json_t *settings = benchmark->results.settings;
    json_object_set_new(settings, "heap", json_string(SIZE_TEXT(benchmark->heap)));
    if (benchmark->native) {
        json_object_set_new(settings, "store", json_string("none (native)"));
    } else {
        json_object_set_new(settings, "local", json_string(SIZE_TEXT(benchmark->budget)));
        job_runner_describe(&benchmark->runner, settings);
        results_note_variables(&benchmark->results);
    }
    json_object_update_new(settings,
                           json_pack("{sIsIsssb}", "stride", (json_int_t)benchmark->stride,
                                     "repeats", (json_int_t)benchmark->repeats, "timed",
                                     DURATION_TEXT(benchmark->duration), "busy", benchmark->busy));
}

static int run(struct benchmark *benchmark, struct error *error)
{
    int status = job_runner_open(&benchmark->runner, error);
    if (status == 0)
        status = measure(benchmark, error);
    if (status == 0)
        describe(benchmark);
    job_runner_close(&benchmark->runner);
    return status;
}

static const struct option_spec options[] = {
    {"patterns", "LIST", "Any of", "sequential,strided,uniform,zipf", INTO(benchmark, patterns),
     .type = OPTION_CHOICE, .words = pattern_names},
    {"modes", "LIST", "Any of", "read,write", INTO(benchmark, modes), .type = OPTION_CHOICE,
     .words = mode_names},
    {"threads", "LIST", "Thread counts", "1", INTO(benchmark, threads), .type = OPTION_COUNT,
     .least = 1, .most = MAX_WORKER_THREADS},
    {"heap", "SIZE", "The worker's memory", "512M", INTO(benchmark, heap), .type = OPTION_SIZE,
     .least = 4 * MIB, .most = 8192 * GIB},
    {"local", "PERCENT", "Local memory, as a share of the heap", "50",
     INTO(benchmark, local_percent), .type = OPTION_COUNT, .least = 1, .most = 1000},
    {"stride", "PAGES", "The step of the strided pattern", "8", INTO(benchmark, stride),
     .type = OPTION_COUNT, .least = 2, .most = 65536},
    JOB_RUNNER_FLAGS(benchmark),
    {"native", NULL, "Run the worker without farpage, to measure the kernel's swap",
     INTO(benchmark, native), .type = OPTION_SWITCH},
    {"busy", NULL, "Run a busy loop on every core beside the worker", INTO(benchmark, busy),
     .type = OPTION_SWITCH},
    {"repeats", "N", "Runs of each case", "5", INTO(benchmark, repeats), .type = OPTION_COUNT,
     .least = 1, .most = 1000},
    {"seconds", "DURATION", "The timed part of each run", "2", INTO(benchmark, duration),
     .type = OPTION_DURATION, .least = 10 * MILLISECOND, .most = 3600 * SECOND},
    {"warm-up", "DURATION", "Cut the warm-up short after this long", "60",
     INTO(benchmark, warm_up_limit), .type = OPTION_DURATION, .most = 3600 * SECOND},
    RESULTS_FLAGS(benchmark),
    {0},
};

static const struct command this_command = {
    .name = "farpage-bench access",
    .synopsis = "[FLAG]...",
    .description =
        "Measures the cost of a miss for every pattern, mode and thread count, beside the\n"
        "kernel's floor. The data is incompressible, and checked. FARPAGE_* variables, such\n"
        "as FARPAGE_PREFETCH=off, reach the measured jobs.",
    .options = options,
};

int access_command(int argc, char **argv)
{
    struct benchmark benchmark = {0};
    struct error error;
    int status = command_parse(&this_command, argc, argv, &benchmark, &error);
    if (status <= 0)
        return command_exit_status(status, &error);
    status = choose_budget(&benchmark, &error);
    if (status >= 0)
        status = child_locate(WORKER_FROM_BINDIR, "farpage-bench-worker", benchmark.worker, &error);
    if (status >= 0)
        status = results_open(&benchmark.results, "access", &error);
    if (status >= 0)
        status = run(&benchmark, &error);
    return command_exit_status(results_finish(&benchmark.results, status, &view, &error), &error);
}
