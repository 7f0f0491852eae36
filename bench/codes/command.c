#include "../commands.h"
#include "../workload/splitmix.h"
#include "backend.h"
#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"
#include "base/units.h"
#include "coder/gpu_module.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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

/* The first has a column for each backend. */
static const struct table tables[] = {
    {"GB/s of data",
     {{"Jerasure", "jerasure_gb_per_second", SPREAD, "Jerasure, GB/s of data"},
      {"bare ISA-L", "bare_gb_per_second", SPREAD, NULL},
      {"CPU coder", "cpu_gb_per_second", SPREAD, "CPU coder, GB/s of data"},
      {"GPU with copies", "gpu_gb_per_second", SPREAD, "GPU with copies, GB/s of data"},
      {"GPU kernel", "kernel_gb_per_second", SPREAD, "GPU kernel, GB/s of data"}}},
    {"ratios",
     {{"CPU / bare", "cpu_over_bare", SPREAD, NULL},
      {"CPU / Jerasure", "cpu_over_jerasure", SPREAD, NULL},
      {"GPU / Jerasure", "gpu_over_jerasure", SPREAD, NULL},
      {"kernel / Jerasure", "kernel_over_jerasure", SPREAD, NULL}}},
    {0},
};

struct plan {
    struct results results;
    struct option_list codes;
    uint64_t chunk_bytes;
    uint64_t batch_bytes;
    uint64_t duration;
    backend *backends[BACKEND_COUNT]; /* NULL for one that is not at hand. */
};

static int find_backends(struct plan *plan, struct error *error)
{
    plan->backends[BARE] = bare_backend;
    plan->backends[CPU] = cpu_backend;
#ifdef HAVE_JERASURE
    plan->backends[JERASURE] = jerasure_backend;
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
    plan->backends[GPU] = gpu_backend;
    plan->backends[KERNEL] = kernel_backend;
    json_set_text(plan->results.settings, "gpu", name);
    return 0;
}

/* Stripes to work on, and a copy of them as the CPU coder encodes them. */
struct test_stripes {
    struct batch batch;
    size_t stripe_bytes;
    uint8_t *memory;
    uint8_t *expected;
    uint8_t **stripes;
};

/* Close it either way. */
static int test_stripes_open(struct test_stripes *data, struct code code, size_t count,
                             size_t chunk_bytes, struct error *error)
{
    size_t stripe_bytes = (code.data + code.parity) * chunk_bytes;
    size_t bytes = page_ceil(count * stripe_bytes);
    data->stripe_bytes = stripe_bytes;
    data->memory = aligned_alloc(PAGE_BYTES, bytes);
    data->expected = malloc(bytes);
    data->stripes = calloc(count, sizeof *data->stripes);
    data->batch = (struct batch){data->stripes, count, chunk_bytes};
    if (!data->memory || !data->expected || !data->stripes) {
        error_set(error, -ENOMEM, "out of memory: lower --batch");
        return -ENOMEM;
    }
    for (size_t i = 0; i < count; i++)
        data->stripes[i] = data->memory + i * stripe_bytes;
    for (size_t offset = 0; offset < bytes; offset += sizeof(uint64_t))
        memcpy(data->memory + offset, &(uint64_t){splitmix64(offset)}, sizeof(uint64_t));

    struct coder *coder;
    int status = coder_open(code, CODER_CPU, &coder, error);
    if (status < 0)
        return status;
    coder_encode(coder, data->batch);
    coder_close(coder);
    memcpy(data->expected, data->memory, bytes);
    return 0;
}

static void test_stripes_close(struct test_stripes *data)
{
    free(data->stripes);
    free(data->expected);
    free(data->memory);
}

/* `chunks` is a mask that applies to every stripe. */
static void test_stripes_erase(struct test_stripes *data, uint32_t chunks)
{
    size_t chunk_bytes = data->batch.chunk_bytes;
    for (size_t i = 0; i < data->batch.count; i++)
        for (uint32_t rest = chunks; rest; rest &= rest - 1)
            memset(data->stripes[i] + (size_t)__builtin_ctz(rest) * chunk_bytes, 0, chunk_bytes);
}

static bool test_stripes_are_right(const struct test_stripes *data, uint32_t chunks)
{
    size_t chunk_bytes = data->batch.chunk_bytes;
    for (size_t i = 0; i < data->batch.count; i++) {
        for (uint32_t rest = chunks; rest; rest &= rest - 1) {
            size_t offset = i * data->stripe_bytes + (size_t)__builtin_ctz(rest) * chunk_bytes;
            if (memcmp(data->memory + offset, data->expected + offset, chunk_bytes) != 0)
                return false;
        }
    }
    return true;
}

/* Encodes, then loses as much data as the code allows and decodes it from those parities. */
static int time_round_trip(const struct plan *plan, enum backend_id id, size_t code_index,
                           struct test_stripes *data, double rates[][BACKEND_COUNT],
                           struct error *error)
{
    struct code code = codes[code_index];
    uint32_t all = chunk_mask(0, code.data + code.parity);
    /* Jerasure's parities are not the coder's. */
    uint32_t checked = id == JERASURE ? chunk_mask(0, code.data) : all;
    for (enum operation operation = 0; operation < OPERATION_COUNT; operation++) {
        uint32_t wanted = chunk_mask(operation == ENCODE ? code.data : 0, code.parity);
        uint32_t sources = all & ~wanted;
        struct matrix_cache *cache = must_have(matrix_cache_open(code));
        const struct coding_matrix *matrix = matrix_cache_find(cache, sources, wanted);
        struct coding coding = {code, code_index == 0, data->batch, sources, wanted, matrix};
        test_stripes_erase(data, wanted);
        struct stopwatch watch = {.duration = plan->duration};
        int status = plan->backends[id](&coding, &watch, error);
        free(cache);
        uint64_t bytes = (watch.runs - 1) * data->batch.count * data->batch.chunk_bytes * code.data;
        rates[operation][id] = (double)bytes / (double)watch.elapsed;
        if (status == 0 && !test_stripes_are_right(data, checked))
            status = error_set(error, -EBADMSG, "wrong bytes");
        if (status < 0)
            return error_set(error, status, "%s, %s %s: %s", tables[0].columns[id].heading,
                             code_names[code_index], operation_names[operation], error->text);
    }
    return 0;
}

static void add_figures(json_t *result, const double rates[BACKEND_COUNT])
{
    for (enum backend_id id = 0; id < BACKEND_COUNT; id++)
        figure_add(result, tables[0].columns[id].key, rates[id]);
    figure_add(result, "cpu_over_bare", rates[CPU] / rates[BARE]);
    figure_add(result, "cpu_over_jerasure", rates[CPU] / rates[JERASURE]);
    figure_add(result, "gpu_over_jerasure", rates[GPU] / rates[JERASURE]);
    figure_add(result, "kernel_over_jerasure", rates[KERNEL] / rates[JERASURE]);
}

static int measure_code(const struct plan *plan, size_t index, uint64_t repeat, struct error *error)
{
    size_t code_index = plan->codes.items[index];
    const char *name = code_names[code_index];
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
    if (status != 0)
        return status;
    for (enum operation operation = 0; operation < OPERATION_COUNT; operation++)
        add_figures(results_row(&plan->results, index * OPERATION_COUNT + operation,
                                SHORT_TEXT("%s %s", name, operation_names[operation])),
                    rates[operation]);
    results_tell(&plan->results, repeat, name,
                 SHORT_TEXT("the CPU coder encodes %.1f GB/s", rates[ENCODE][CPU]));
    return 0;
}

static int measure(void *target, struct error *error)
{
    struct plan *plan = target;
    struct results *results = &plan->results;
    if (plan->chunk_bytes % CHUNK_ALIGNMENT != 0)
        return error_set(error, -EINVAL, "--chunk '%" PRIu64 "': give a multiple of %d",
                         plan->chunk_bytes, CHUNK_ALIGNMENT);
    json_set_count(results->settings, "chunk_bytes", plan->chunk_bytes);
    json_set_count(results->settings, "batch_bytes", plan->batch_bytes);
    json_set_count(results->settings, "repeats", results->repeats);
    int status = find_backends(plan, error);
    for (uint64_t repeat = 1; repeat <= plan->results.repeats; repeat++)
        for (size_t i = 0; status == 0 && i < plan->codes.count; i++)
            status = measure_code(plan, i, repeat, error);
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
    REPEATS_FLAG("Measurements of each case"),
    RESULTS_FLAGS,
    {0},
};

const struct benchmark codes_benchmark = {
    .command = {.name = "farpage-bench codes",
                .synopsis = "[FLAG]...",
                .description =
                    "Times erasure coding by Jerasure, ISA-L, the CPU coder and the GPU, and\n"
                    "checks the results. Only data bytes count.",
                .options = options},
    .title = "Erasure coding on one thread: median (min..max) over the repeats",
    .tables = tables,
    .plan_bytes = sizeof(struct plan),
    .measure = measure,
};
