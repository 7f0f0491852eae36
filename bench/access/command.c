#include "../../cli/install_paths.h"
#include "../commands.h"
#include "../floor/floor.h"
#include "../process/child.h"
#include "../process/job_runner.h"
#include "base/log.h"
#include "base/text.h"
#include "settings/settings.h"
#include "trial_figures.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum mode {
    MODE_READ,
    MODE_WRITE,
};

static const char *const mode_names[] = {[MODE_READ] = "read", [MODE_WRITE] = "write", NULL};

struct plan {
    struct results results;
    struct option_list patterns;
    struct option_list modes;
    struct option_list threads;
    uint64_t heap;
    uint64_t local_percent;
    uint64_t stride;
    uint64_t duration;
    uint64_t warm_up_limit;
    bool busy;
    bool native;
    struct job_runner runner;

    uint64_t budget; /* 0 when native. */
    char worker[PATH_MAX];
    double floors_us[2]; /* Of the current repeat, by pattern_is_stream(). 0 until measured. */
};

static const struct table tables[] = {
    {"access",
     {{"miss us", "miss_us", SPREAD, "Cost of a miss, µs"},
      {"x floor", "floor_multiple", SPREAD, "Cost of a miss, as a multiple of its floor"},
      {"floor", "floor", PLAIN, NULL},
      {"floor us", "floor_us", PLAIN, NULL},
      {"accesses/s", "accesses_per_second", SPREAD, "Accesses a second"},
      {"demand/access", "demand_fetches_per_access", SPREAD, NULL}}},
    {"faults",
     {{"p50 us", "fault_p50_us", SPREAD, NULL},
      {"p99 us", "fault_p99_us", SPREAD, "Fault p99, µs"},
      {"p99.9 us", "fault_p999_us", SPREAD, NULL},
      {"max us", "fault_max_us", PLAIN, NULL},
      {"slowest thread", "slowest_thread_share", PLAIN, NULL}}},
    {"work",
     {{"program CPU s", "program_cpu_seconds", SPREAD, NULL},
      {"pager CPU s", "pager_cpu_seconds", SPREAD, NULL},
      {"server CPU s", "server_cpu_seconds", SPREAD, NULL},
      {"fetched/access", "fetches_per_access", PLAIN, NULL},
      {"written/fetched", "writes_per_miss", PLAIN, NULL},
      {"warm-up %", "warm_up_percent", PLAIN, NULL}}},
    {"against exact LRU",
     {{"LRU misses", "lru_misses", PLAIN, NULL},
      {"fetched / LRU", "fetches_over_lru", SPREAD,
       "Pages fetched, as a multiple of the misses of exact LRU"},
      {"demand / LRU", "demand_fetches_over_lru", SPREAD, NULL}}},
    {0},
};

static struct trial_plan plan_case(const struct plan *plan, size_t index, uint64_t repeat)
{
    size_t threads = index % plan->threads.count;
    size_t mode = index / plan->threads.count % plan->modes.count;
    size_t pattern = index / plan->threads.count / plan->modes.count;
    return (struct trial_plan){
        .workload = {.pattern = (enum pattern)plan->patterns.items[pattern],
                     .threads = (uint32_t)plan->threads.items[threads],
                     .pages = plan->heap / PAGE_BYTES,
                     .stride = plan->stride,
                     .seed = repeat},
        .writes = plan->modes.items[mode] == MODE_WRITE,
        .native = plan->native,
        .warm_up_limit = plan->warm_up_limit,
        .duration = plan->duration,
        .server = plan->runner.server,
    };
}

static json_t *result_of(struct plan *plan, size_t index, const struct trial_plan *trial_plan)
{
    const char *pattern = pattern_names[trial_plan->workload.pattern];
    const char *mode = mode_names[trial_plan->writes ? MODE_WRITE : MODE_READ];
    uint32_t threads = trial_plan->workload.threads;
    json_t *result =
        results_row(&plan->results, index, SHORT_TEXT("%s %s x%u", pattern, mode, threads));
    json_set_text(result, "pattern", pattern);
    json_set_text(result, "mode", mode);
    json_set_count(result, "threads", threads);
    return result;
}

static int find_floor(struct plan *plan, const struct workload *workload, json_t *result,
                      double *floor_us, struct error *error)
{
    bool is_stream = pattern_is_stream(workload->pattern);
    const char *name = is_stream ? "copy-64" : plan->runner.servers ? "tcp-fault" : "fault";
    json_set_text(result, "floor", name);
    struct floor_cost cost = {.typical_us = plan->floors_us[is_stream]};
    int status = cost.typical_us > 0
                     ? 0
                     : floor_measure(name, min_u64(workload->pages, FLOOR_PAGES), &cost, error);
    *floor_us = plan->floors_us[is_stream] = cost.typical_us;
    return status;
}

static pid_t start_busy_loop(size_t core, struct error *error)
{
    pid_t loop = child_fork(error);
    if (loop != 0)
        return loop;
    child_pin(core);
    for (;;)
        ;
}

static int run_worker(struct plan *plan, int trial_file, struct error *error)
{
    const char *input = SHORT_TEXT("/proc/%d/fd/%d", getpid(), trial_file);
    const char *command[] = {plan->worker, NULL};
    struct outcome outcome = {0};
    pid_t loops[CPU_SETSIZE];
    size_t cores = plan->busy ? min_u64(settings_count_cpus(), CPU_SETSIZE) : 0;
    size_t count = 0;
    while (count < cores && (loops[count] = start_busy_loop(count, error)) > 0)
        count++;
    int status = count < cores ? loops[count] : 0;
    if (status == 0)
        status = job_runner_run(&plan->runner, plan->budget, command, input, STDERR_FILENO,
                                &outcome, error);
    while (count > 0)
        child_stop(loops[--count]);
    if (status < 0 || outcome.status == 0)
        return status;
    error_set(error, 0, "the worker ended with status %d", outcome.status);
    /* With this status, farpage or the worker has said why. */
    if (outcome.status == EXIT_FARPAGE)
        error->text[0] = '\0';
    return -ECHILD;
}

static int run_trial(struct plan *plan, const struct trial_plan *trial_plan, json_t *result,
                     struct error *error)
{
    double floor_us = NAN;
    int status =
        plan->native ? 0 : find_floor(plan, &trial_plan->workload, result, &floor_us, error);
    if (status < 0)
        return status;

    struct trial *trial = MAP_FAILED;
    int file = memfd_create("trial", MFD_CLOEXEC);
    if (file >= 0 && ftruncate(file, sizeof *trial) == 0)
        trial = mmap(NULL, sizeof *trial, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (trial == MAP_FAILED) {
        status = error_set(error, -errno, "cannot make a file in memory: %s", strerror(errno));
    } else {
        trial->plan = *trial_plan;
        status = run_worker(plan, file, error);
        if (status == 0)
            status = trial_figures_add(result, trial, plan->budget, floor_us, error);
        munmap(trial, sizeof *trial);
    }
    if (file >= 0)
        close(file);
    return status;
}

/* Repeats are the outer loop, so that a slow spell of the machine falls on every case alike. */
static int run_trials(struct plan *plan, struct error *error)
{
    size_t cases = plan->patterns.count * plan->modes.count * plan->threads.count;
    for (uint64_t repeat = 0; repeat < plan->results.repeats; repeat++) {
        memset(plan->floors_us, 0, sizeof plan->floors_us);
        for (size_t index = 0; index < cases; index++) {
            struct trial_plan trial_plan = plan_case(plan, index, repeat);
            json_t *result = result_of(plan, index, &trial_plan);
            int status = run_trial(plan, &trial_plan, result, error);
            if (status < 0)
                return status;
            struct spread rate = {0};
            figure_get(result, "accesses_per_second", &rate);
            log_line(LOG_INFO, "[%" PRIu64 "/%" PRIu64 "] %s: %.0f accesses a second so far",
                     repeat * cases + index + 1, plan->results.repeats * cases,
                     json_string_value(json_object_get(result, "name")), rate.median);
        }
    }
    return 0;
}

static int choose_budget(struct plan *plan, struct error *error)
{
    const struct job_runner *runner = &plan->runner;
    if (plan->native &&
        (runner->loopback || runner->delay > 0 || runner->servers || runner->spill_dir))
        return error_set(
            error, -EINVAL,
            "--native uses no store: leave out --loopback, --delay, --servers and --spill-dir");
    if (plan->native)
        return 0;
    plan->budget = page_floor(plan->heap * plan->local_percent / 100);
    if (plan->budget < MIN_LOCAL_MEMORY)
        return error_set(error, -EINVAL,
                         "that leaves %s of local memory, and a job needs %s: raise --heap or "
                         "--local",
                         SIZE_TEXT(plan->budget), SIZE_TEXT(MIN_LOCAL_MEMORY));
    return 0;
}

static void describe(struct plan *plan)
{
    json_t *settings = plan->results.settings;
    json_set_text(settings, "heap", SIZE_TEXT(plan->heap));
    if (plan->native) {
        json_set_text(settings, "store", "none (native)");
    } else {
        json_set_text(settings, "local", SIZE_TEXT(plan->budget));
        job_runner_describe(&plan->runner, settings);
    }
    json_set_count(settings, "stride", plan->stride);
    json_set_count(settings, "repeats", plan->results.repeats);
    json_set_text(settings, "timed", DURATION_TEXT(plan->duration));
    json_object_set_new(settings, "busy", json_boolean(plan->busy));
}

static int measure(void *target, struct error *error)
{
    struct plan *plan = target;
    int status = choose_budget(plan, error);
    if (status >= 0)
        status =
            install_paths_locate(WORKER_FROM_BINDIR, "farpage-bench-worker", plan->worker, error);
    if (status < 0)
        return status;
    status = job_runner_open(&plan->runner, error);
    if (status == 0)
        status = run_trials(plan, error);
    if (status == 0)
        describe(plan);
    job_runner_close(&plan->runner);
    return status;
}

static const struct option_spec options[] = {
    {"patterns", "LIST", "Any of", "sequential,strided,uniform,zipf", INTO(plan, patterns),
     .type = OPTION_CHOICE, .words = pattern_names},
    {"modes", "LIST", "Any of", "read,write", INTO(plan, modes), .type = OPTION_CHOICE,
     .words = mode_names},
    {"threads", "LIST", "Thread counts", "1", INTO(plan, threads), .type = OPTION_COUNT, .least = 1,
     .most = MAX_WORKER_THREADS},
    {"heap", "SIZE", "The worker's memory", "512M", INTO(plan, heap), .type = OPTION_SIZE,
     .least = 4 * MIB, .most = 8192 * GIB},
    {"local", "PERCENT", "Local memory, as a share of the heap", "50", INTO(plan, local_percent),
     .type = OPTION_COUNT, .least = 1, .most = 1000},
    {"stride", "PAGES", "The step of the strided pattern", "8", INTO(plan, stride),
     .type = OPTION_COUNT, .least = 2, .most = 65536},
    JOB_RUNNER_FLAGS(plan),
    {"native", NULL, "Run the worker without farpage, to measure the kernel's swap",
     INTO(plan, native), .type = OPTION_SWITCH},
    {"busy", NULL, "Run a busy loop on every core beside the worker", INTO(plan, busy),
     .type = OPTION_SWITCH},
    REPEATS_FLAG("Runs of each case"),
    {"seconds", "DURATION", "The timed part of each run", "2s", INTO(plan, duration),
     .type = OPTION_DURATION, .least = 10 * MILLISECOND, .most = 3600 * SECOND},
    {"warm-up", "DURATION", "Cut the warm-up short after this long", "60s",
     INTO(plan, warm_up_limit), .type = OPTION_DURATION, .most = 3600 * SECOND},
    RESULTS_FLAGS,
    {0},
};

const struct benchmark access_benchmark = {
    .command =
        {.name = "farpage-bench access",
         .synopsis = "[FLAG]...",
         .description =
             "Measures the cost of a miss for every pattern, mode and thread count, beside the\n"
             "kernel's floor. The data is incompressible, and checked. FARPAGE_* variables, such\n"
             "as FARPAGE_PREFETCH=off, reach the measured jobs.",
         .options = options},
    .title = "The cost of a miss: median (min..max) over the repeats",
    .tables = tables,
    .plan_bytes = sizeof(struct plan),
    .measure = measure,
};
