/*
 * The GPU's bytes are the CPU's. These run on the simulated GPU, or under scripts/test-gpu on a
 * real one. They go below coder.h, where a fall-back to the CPU would hide a failure.
 */
#include "base/units.h"
#include "coder/gpu_coder.h"
#include "coder/gpu_module.h"
#include "sample.h"

#include <criterion/criterion.h>
#include <isa-l/erasure_code.h>

static struct gpu_coder *gpu;
static struct seeded seeded = {{7}};

static void open_gpu(void)
{
    setenv(GPU_MODULE_VARIABLE, SIMULATED_GPU, false);
    struct error error;
    cr_assert_eq(gpu_coder_open(&gpu, &error), 0, "%s", error.text);
}

static void close_gpu(void)
{
    if (gpu)
        gpu_coder_close(gpu);
}

TestSuite(gpu, .init = open_gpu, .fini = close_gpu);

static void assert_computes(struct sample *sample, uint32_t sources, uint32_t wanted)
{
    struct matrix_cache *cache = matrix_cache_open(sample->code);
    uint32_t others = all_chunks(sample->code) & ~sources;
    sample_flip(sample, others);
    struct error error;
    int status =
        gpu_coder_apply(gpu, matrix_cache_find(cache, sources, wanted), sample->batch, &error);
    cr_assert_eq(status, 0, "%s", error.text);
    sample_flip(sample, others & ~wanted);
    sample_assert_intact(sample);
    free(cache);
}

static void assert_encodes_and_decodes(struct code code, size_t count, size_t chunk_bytes)
{
    struct sample sample = sample_make(&seeded, code, count, chunk_bytes);
    assert_computes(&sample, chunk_mask(0, code.data), parity_chunks(code));
    uint32_t sources = pick_chunks(&seeded, all_chunks(code), code.data);
    uint32_t lost = 1 + (uint32_t)seeded_below(&seeded, code.parity);
    assert_computes(&sample, sources, pick_chunks(&seeded, all_chunks(code) & ~sources, lost));
    sample_free(&sample);
}

Test(gpu, every_product_is_right)
{
    for (unsigned value = 0; value <= UINT8_MAX; value++) {
        uint8_t stripe[2][UINT8_MAX + 1];
        for (size_t i = 0; i <= UINT8_MAX; i++)
            stripe[0][i] = (uint8_t)i;
        uint8_t coefficient = (uint8_t)value;
        struct coding_matrix coding_matrix = {1, 1, {0, 1}, .coefficients = &coefficient};
        struct batch batch = {&(uint8_t *){(uint8_t *)stripe}, 1, sizeof *stripe};
        struct error error;
        cr_assert_eq(gpu_coder_apply(gpu, &coding_matrix, batch, &error), 0, "%s", error.text);
        unsigned wrong = 0;
        for (size_t i = 0; i <= UINT8_MAX; i++)
            wrong += stripe[1][i] != gf_mul(coefficient, (uint8_t)i);
        cr_assert_eq(wrong, 0, "%u products with %u are wrong", wrong, value);
    }
}

Test(gpu, every_pattern_of_erasures_decodes)
{
    for (size_t i = 0; i < COUNT_OF(common_codes); i++) {
        struct code code = common_codes[i];
        struct sample sample = sample_make(&seeded, code, 2, 97);
        for (uint32_t lost = 1; lost <= all_chunks(code); lost++)
            if ((uint32_t)__builtin_popcount(lost) <= code.parity)
                assert_computes(&sample, pick_chunks(&seeded, all_chunks(code) & ~lost, code.data),
                                lost);
        sample_free(&sample);
    }
}

Test(gpu, every_shape)
{
    for (uint32_t data = 1; data < MAX_CODE_WIDTH; data++)
        for (uint32_t parity = 1; data + parity <= MAX_CODE_WIDTH; parity++)
            assert_encodes_and_decodes((struct code){data, parity}, 2,
                                       1 + seeded_below(&seeded, 200));
}

Test(gpu, lengths_around_a_vector_a_warp_and_a_block)
{
    const size_t edges[] = {2, 16, 512, 4096, 8192};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        for (size_t bytes = edges[i] - 1; bytes <= edges[i] + 1; bytes++)
            assert_encodes_and_decodes(SEEDED_PICK(&seeded, common_codes), 1, bytes);
}

Test(gpu, many_stripes_share_a_slice)
{
    assert_encodes_and_decodes((struct code){10, 4}, 3001, 33);
}

Test(gpu, a_batch_outgrows_the_streams)
{
    assert_encodes_and_decodes((struct code){4, 2}, 29, 64 * KIB + 1);
}

Test(gpu, a_stripe_outgrows_the_streams)
{
    assert_encodes_and_decodes((struct code){2, 1}, 1, GPU_STREAMS * GPU_STREAM_BYTES / 2 + 3);
}
