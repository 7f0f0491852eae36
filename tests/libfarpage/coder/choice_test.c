/* Where a batch runs, and what happens when the GPU is missing or fails. */
#include "base/log.h"
#include "base/units.h"
#include "coder/gpu_coder.h"
#include "coder/gpu_module.h"
#include "sample.h"
#include "simulated_gpu.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <string.h>

static const struct code code = {4, 1};
static struct seeded seeded = {{8}};
static unsigned warnings;
static char last_warning[1024];

static void note_warning(const char *line, size_t length)
{
    warnings++;
    snprintf(last_warning, sizeof last_warning, "%.*s", (int)length, line);
}

static void set_up(void)
{
    log_configure("farpage", LOG_WARN, note_warning);
    setenv(GPU_MODULE_VARIABLE, SIMULATED_GPU, true);
}

TestSuite(choice, .init = set_up);

static struct simulation *load_simulation(void)
{
    void *module = dlopen(SIMULATED_GPU, RTLD_NOW);
    cr_assert_not_null(module, "%s", dlerror());
    return dlsym(module, "simulation");
}

static struct sample sample_of(size_t data_bytes)
{
    return sample_make(&seeded, code, 4, data_bytes / 4 / code.data);
}

static void assert_encodes(struct coder *coder, struct sample *sample)
{
    sample_flip(sample, parity_chunks(code));
    coder_encode(coder, sample->batch);
    sample_assert_intact(sample);
}

static void encode_batches(enum coder_choice choice, size_t data_bytes, int batches)
{
    struct sample sample = sample_of(data_bytes);
    struct coder *coder = open_coder(code, choice);
    for (int i = 0; i < batches; i++)
        assert_encodes(coder, &sample);
    coder_close(coder);
    sample_free(&sample);
}

static void assert_one_warning(const char *reason)
{
    cr_assert_eq(warnings, 1);
    cr_assert_not_null(strstr(last_warning, reason), "%s", last_warning);
}

Test(choice, cuda_keeps_every_stream_busy)
{
    struct simulation *simulation = load_simulation();
    encode_batches(CODER_CUDA, MIB, 1);
    cr_assert_eq(simulation->most_busy_streams, GPU_STREAMS);
    cr_assert_eq(simulation->open_streams, 0);
    cr_assert_eq(warnings, 0);
}

Test(choice, cuda_takes_an_empty_batch)
{
    struct simulation *simulation = load_simulation();
    struct coder *coder = open_coder(code, CODER_CUDA);
    coder_encode(coder, (struct batch){NULL, 0, 100});
    coder_close(coder);
    cr_assert_eq(simulation->launches, 0);
}

Test(choice, cuda_is_not_loaded_without_need)
{
    encode_batches(CODER_CPU, 8 * MIB, 2);
    encode_batches(CODER_AUTO, 8 * MIB, 2);
    coder_close(open_coder((struct code){1, 0}, CODER_CUDA));
    cr_assert_null(dlopen(SIMULATED_GPU, RTLD_NOW | RTLD_NOLOAD));
}

Test(choice, only_cuda_warns_of_a_missing_module)
{
    setenv(GPU_MODULE_VARIABLE, SIMULATED_GPU ".missing", true);
    encode_batches(CODER_AUTO, 8 * MIB, 3);
    cr_assert_eq(warnings, 0);
    encode_batches(CODER_CUDA, KIB, 2);
    assert_one_warning("-Dcuda=enabled");
}

Test(choice, only_cuda_warns_of_a_missing_gpu)
{
    load_simulation()->is_absent = true;
    encode_batches(CODER_AUTO, 8 * MIB, 3);
    cr_assert_eq(warnings, 0);
    encode_batches(CODER_CUDA, KIB, 2);
    encode_batches(CODER_CUDA, KIB, 2);
    assert_one_warning("is absent");
}

Test(choice, a_broken_module_is_named)
{
    setenv(GPU_MODULE_VARIABLE, "/dev/null", true);
    encode_batches(CODER_CUDA, KIB, 1);
    assert_one_warning("/dev/null");
}

#ifdef CUDA_MODULE
Test(choice, the_real_module_finds_no_gpu)
{
    setenv(GPU_MODULE_VARIABLE, CUDA_MODULE, true);
    setenv("CUDA_VISIBLE_DEVICES", "-1", true);
    encode_batches(CODER_AUTO, 8 * MIB, 3);
    cr_assert_eq(warnings, 0);
    encode_batches(CODER_CUDA, KIB, 1);
    assert_one_warning("cannot find a GPU");
}
#endif

/* The batch has several slices, so the late failures come when part of it has been delivered. */
Test(choice, a_failure_at_any_call_costs_no_byte)
{
    struct simulation *simulation = load_simulation();
    encode_batches(CODER_CUDA, 512 * KIB, 1);
    uint64_t calls = simulation->calls;
    cr_assert_gt(simulation->launches, 1);

    struct sample sample = sample_of(512 * KIB);
    for (uint64_t call = 1; call <= calls; call++) {
        *simulation = (struct simulation){.failing_call = call};
        struct coder *coder = open_coder(code, CODER_CUDA);
        sample_flip(&sample, 1);
        coder_decode(coder, sample.batch, all_chunks(code) & ~1U, 1);
        sample_assert_intact(&sample);
        assert_encodes(coder, &sample);
        cr_assert_eq(simulation->calls, call, "the GPU was used after it had failed");
        cr_assert_eq(simulation->open_streams, 0);
        coder_close(coder);
    }
    sample_free(&sample);
    assert_one_warning("GPU failed");
}
