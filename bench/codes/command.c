#include "../commands.h"
#include "../results/figure.h"
#include "../results/results.h"
#include "backend.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "coder/coding_matrix.h"
#include "coder/gpu_module.h"
#include "test_stripes.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

enum {
    /* Jerasure needs all chunks aligned alike. */
    CHUNK_ALIGNMENT = 64
};

enum operation {
    ENCODE,
    DECODE,
    OPERATION_COUNT,
};

enum backend_id {
    JERASURE,
    BARE,
    CPU,
    GPU,
    KERNEL,
    BACKEND_COUNT,
};

static const char *const operation_names[] = {"encode", "decode"};

/* The first is RAID-6. */
static const char *const code_names[] = {"raid6", "4+2", "8+2", "10+4", NULL};
static const struct code codes[] = {{6, 2}, {4, 2}, {8, 2}, {10, 4}};

/* After the name, one for each backend. */
static const struct column speeds[] = {
    {"GB/s of data", "name", false},
    {"Jerasure", "jerasure_gb_per_second", true},
    {"bare ISA-L", "bare_gb_per_second", true},
    {"CPU coder", "cpu_gb_per_second", true},
    {"GPU with copies", "gpu_gb_per_second", true},
    {"GPU kernel", "kernel_gb_per_second", true},
    {0},
};

static const struct column ratios[] = {
    {"ratios", "name", false},
    {"CPU / bare", "cpu_over_bare", true},
    {"CPU / Jerasure", "cpu_over_jerasure", true},
    {"GPU / Jerasure", "gpu_over_jerasure", true},
    {"kernel / Jerasure", "kernel_over_jerasure", true},
    {0},
};

static const struct plot plots[] = {
    {"Jerasure, GB/s of data", "jerasure_gb_per_second", PANEL_BARS},
    {"CPU coder, GB/s of data", "cpu_gb_per_second", PANEL_BARS},
    {"GPU with copies, GB/s of data", "gpu_gb_per_second", PANEL_BARS},
    {"GPU kernel, GB/s of data", "kernel_gb_per_second", PANEL_BARS},
    {0},
};

struct plan {
    struct option_list codes;
    uint64_t chunk_bytes;
    uint64_t batch_bytes;
    uint64_t duration;
    uint64_t repeats;
    const struct backend *backends[BACKEND_COUNT]; /* NULL for one that is not at hand. */
    struct results results;
};

static int find_backends(struct plan *plan, struct results *results, struct error *error)
{
    plan->backends[BARE] = &bare_backend;
    plan->backends[CPU] = &cpu_backend;
#ifdef HAVE_JERASURE
    plan->backends[JERASURE] = &jerasure_backend;
#else
    log_line(LOG_INFO, "leaving out Jerasure: build farpage with -Djerasure=enabled");
#endif
    const struct gpu_module *module;
    char name[GPU_NAME_BYTES];
    int status = gpu_module_load(&module, name, error);
    if (status == -ENODEV) {
        log_line(LOG_INFO, "leaving out the GPU: %s", error->text);
        return 0;
    }
    if (status < 0)
        return status;
    plan->backends[GPU] = &gpu_backend;
    plan->backends[KERNEL] = &kernel_backend;
    json_object_set_new(results->settings, "gpu", results_text(name));
    return 0;
}

static int time_coding(const struct backend *backend, const struct coding *coding,
                       uint64_t duration, double *gb_per_second, struct error *error)
{
    void *state;
    int status = backend->open(coding, &state, error);
    if (status < 0)
        return status;
    /* The first run builds tables and loads kernels. */
    status = backend->run(state, error);
    uint64_t start = clock_now();
    uint64_t elapsed = 0;
    uint64_t bytes = 0;
    while (status == 0 && elapsed < duration) {
        status = backend->run(state, error);
        bytes += coding->batch.count * coding->batch.chunk_bytes * coding->code.data;
        elapsed = clock_now() - start;
    }
    *gb_per_second = (double)bytes / (double)elapsed;
    if (status == 0 && backend->fetch_result)
        status = backend->fetch_result(state, error);
    backend->close(state);
    return status;
}

/* Encodes, then loses as much data as the code allows and decodes it from those parities. */
static int time_round_trip(const struct plan *plan, enum backend_id id, size_t code_index,
                           struct test_stripes *data, double rates[][BACKEND_COUNT],
                           struct error *error)
{
    const struct backend *backend = plan->backends[id];
    struct code code = codes[code_index];
    uint32_t all = chunk_mask(0, code.data + code.parity);
    uint32_t checked = backend->has_own_parities ? chunk_mask(0, code.data) : all;
    for (enum operation operation = 0; operation < OPERATION_COUNT; operation++) {
        uint32_t wanted = chunk_mask(operation == ENCODE ? code.data : 0, code.parity);
        struct coding coding = {code, code_index == 0, data->batch, all & ~wanted, wanted};
        test_stripes_erase(data, wanted);
        int status = time_coding(backend, &coding, plan->duration, &rates[operation][id], error);
        if (status == 0 && !test_stripes_are_right(data, checked))
            status = error_set(error, -EBADMSG, "wrong bytes");
        if (status < 0)
            return error_set(error, status, "%s, %s %s: %s", speeds[1 + id].heading,
                             code_names[code_index], operation_names[operation], error->text);
    }
    return 0;
}

static void add_figures(json_t *result, const double rates[BACKEND_COUNT])
{
    for (enum backend_id id = 0; id < BACKEND_COUNT; id++)
        figure_add(result, speeds[1 + id].key, rates[id]);
    figure_add(result, "cpu_over_bare", rates[CPU] / rates[BARE]);
    figure_add(result, "cpu_over_jerasure", rates[CPU] / rates[JERASURE]);
    figure_add(result, "gpu_over_jerasure", rates[GPU] / rates[JERASURE]);
    figure_add(result, "kernel_over_jerasure", rates[KERNEL] / rates[JERASURE]);
}

static int measure_code(const struct plan *plan, size_t code_index, uint64_t repeat,
                        json_t *const rows[OPERATION_COUNT], struct error *error)
{
    struct code code = codes[code_index];
    size_t count = max_u64(plan->batch_bytes / (code.data * plan->chunk_bytes), 1);
    double rates[OPERATION_COUNT][BACKEND_COUNT];
    struct test_stripes data;
    int status = test_stripes_open(&data, code, count, plan->chunk_bytes, error);
    for (uint64_t turn = 0; status == 0 && turn < BACKEND_COUNT; turn++) {
        /* Every other repeat runs backwards, so that none always follows the same one. */
        enum backend_id id = repeat % 2 ? turn : BACKEND_COUNT - 1 - turn;
        rates[ENCODE][id] = rates[DECODE][id] = NAN;
        if (plan->backends[id])
            status = time_round_trip(plan, id, code_index, &data, rates, error);
    }
    test_stripes_close(&data);
    if (status < 0)
        return status;
    for (enum operation operation = 0; operation < OPERATION_COUNT; operation++)
        add_figures(rows[operation], rates[operation]);
    log_line(LOG_INFO, "[%" PRIu64 "/%" PRIu64 "] %s: the CPU coder encodes %.1f GB/s", repeat,
             plan->repeats, code_names[code_index], rates[ENCODE][CPU]);
    return 0;
}

static int measure(void *target, struct error *error)
{
    struct plan *plan = target;
    struct results *results = &plan->results;
    if (plan->chunk_bytes % CHUNK_ALIGNMENT != 0)
        return error_set(error, -EINVAL, "--chunk '%" PRIu64 "': give a multiple of %d",
                         plan->chunk_bytes, CHUNK_ALIGNMENT);
    json_object_update_new(results->settings,
                           json_pack("{sIsIsI}", "chunk_bytes", (json_int_t)plan->chunk_bytes,
                                     "batch_bytes", (json_int_t)plan->batch_bytes, "repeats",
                                     (json_int_t)plan->repeats));
    json_t *rows[MAX_OPTION_ITEMS][OPERATION_COUNT];
    for (size_t i = 0; i < plan->codes.count; i++) {
        for (enum operation operation = 0; operation < OPERATION_COUNT; operation++) {
            const char *name =
                SHORT_TEXT("%s %s", code_names[plan->codes.items[i]], operation_names[operation]);
            rows[i][operation] = results_add(results, name);
        }
    }
    int status = find_backends(plan, results, error);
    for (uint64_t repeat = 1; repeat <= plan->repeats; repeat++)
        for (size_t i = 0; status == 0 && i < plan->codes.count; i++)
            status = measure_code(plan, plan->codes.items[i], repeat, rows[i], error);
    return status;
}

static const struct option_spec options[] = {
    {"codes", "LIST", "Any of", "raid6,4+2,8+2,10+4", INTO(plan, codes), .type = OPTION_CHOICE,
     .words = code_names},
    {"chunk", "SIZE", "The length of a chunk, a multiple of 64", "64K", INTO(plan, chunk_bytes),
     .type = OPTION_SIZE, .least = CHUNK_ALIGNMENT, .most = 64 * MIB},
    {"batch", "SIZE", "The data that is coded over and over, one stripe at least", "128M",
     INTO(plan, batch_bytes), .type = OPTION_SIZE, .least = 1, .most = 4 * GIB},
    {"seconds", "TIME", "How long each measurement lasts", "200ms", INTO(plan, duration),
     .type = OPTION_DURATION, .least = MILLISECOND, .most = 60 * SECOND},
    REPEATS_FLAG(plan, "Measurements of each case"),
    RESULTS_FLAGS(plan),
    {0},
};

static const struct command this_command = {
    .name = "farpage-bench codes",
    .synopsis = "[FLAG]...",
    .description = "Times erasure coding by Jerasure, ISA-L, the CPU coder and the GPU, and\n"
                   "checks the results. Only data bytes count.",
    .options = options,
};

int codes_command(int argc, char **argv)
{
    const struct benchmark benchmark = {
        .command = &this_command,
        .title = "Erasure coding on one thread: median (min..max) over the repeats",
        .tables = (const struct column *const[]){speeds, ratios, NULL},
        .plots = plots,
        .measure = measure,
    };
    struct plan plan = {0};
    return benchmark_run(&benchmark, &plan, &plan.results, argc, argv);
}
