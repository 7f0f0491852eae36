#include "base/units.h"
#include "sample.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <isa-l/erasure_code.h>

/* Spoils all but the sources, so a coder that reads or writes any other chunk is found out. */
static void assert_decodes(struct coder *coder, struct sample *sample, uint32_t sources,
                           uint32_t wanted)
{
    uint32_t others = all_chunks(sample->code) & ~sources;
    sample_flip(sample, others);
    coder_decode(coder, sample->batch, sources, wanted);
    sample_flip(sample, others & ~wanted);
    sample_assert_intact(sample);
}

static void assert_decodes_at_random(struct seeded *seeded, struct coder *coder,
                                     struct sample *sample)
{
    struct code code = sample->code;
    uint32_t sources = pick_chunks(seeded, all_chunks(code), code.data);
    uint32_t others = all_chunks(code) & ~sources;
    assert_decodes(coder, sample, sources, others);
    assert_decodes(coder, sample, sources, pick_chunks(seeded, others, 1));
}

Test(cpu, parities_are_those_of_the_cauchy_matrix)
{
    struct seeded seeded = {{1}};
    for (size_t i = 0; i < COUNT_OF(common_codes); i++) {
        struct code code = common_codes[i];
        size_t bytes = SEEDED_PICK(&seeded, ((size_t[]){7, 131}));
        struct sample sample = sample_make(&seeded, code, 1, bytes);
        const uint8_t *stripe = sample.stripes[0];
        for (uint32_t parity = code.data; parity < code.data + code.parity; parity++) {
            for (size_t column = 0; column < bytes; column++) {
                uint8_t sum = 0;
                for (uint32_t data = 0; data < code.data; data++)
                    sum ^= gf_mul(gf_inv((uint8_t)(parity ^ data)), stripe[data * bytes + column]);
                cr_assert_eq(stripe[parity * bytes + column], sum);
            }
        }
        sample_free(&sample);
    }
}

/* Every choice of K sources, with every part of the rest lost. */
Test(cpu, every_pattern_of_erasures_decodes)
{
    struct seeded seeded = {{2}};
    for (size_t i = 0; i < COUNT_OF(common_codes); i++) {
        struct code code = common_codes[i];
        struct sample sample = sample_make(&seeded, code, 2, 97);
        struct coder *coder = open_coder(code, CODER_CPU);
        for (uint32_t sources = 0; sources <= all_chunks(code); sources++) {
            if ((uint32_t)__builtin_popcount(sources) != code.data)
                continue;
            uint32_t others = all_chunks(code) & ~sources;
            for (uint32_t wanted = others; wanted; wanted = (wanted - 1) & others)
                assert_decodes(coder, &sample, sources, wanted);
        }
        coder_close(coder);
        sample_free(&sample);
    }
}

Test(cpu, every_shape_decodes)
{
    struct seeded seeded = {{3}};
    for (uint32_t data = 1; data <= MAX_CODE_WIDTH; data++) {
        for (uint32_t parity = 0; data + parity <= MAX_CODE_WIDTH; parity++) {
            struct code code = {data, parity};
            struct sample sample = sample_make(&seeded, code, 1, 1 + seeded_below(&seeded, 200));
            struct coder *coder = open_coder(code, CODER_CPU);
            assert_decodes_at_random(&seeded, coder, &sample);
            coder_close(coder);
            sample_free(&sample);
        }
    }
}

static void assert_length_decodes(struct seeded *seeded, struct code code, size_t chunk_bytes)
{
    struct sample sample = sample_make(seeded, code, 2, chunk_bytes);
    struct coder *coder = open_coder(code, CODER_CPU);
    assert_decodes_at_random(seeded, coder, &sample);
    coder_close(coder);
    sample_free(&sample);
}

Test(cpu, any_length_decodes_at_any_address)
{
    struct seeded seeded = {{4}};
    for (size_t i = 0; i < COUNT_OF(common_codes); i++) {
        for (size_t bytes = 1; bytes <= 130; bytes++)
            assert_length_decodes(&seeded, common_codes[i], bytes);
        for (size_t bytes = PAGE_BYTES - 1; bytes <= PAGE_BYTES + 1; bytes++)
            assert_length_decodes(&seeded, common_codes[i], bytes);
    }
    assert_length_decodes(&seeded, (struct code){2, 2}, MIB + 1);
    assert_length_decodes(&seeded, (struct code){2, 2}, MIB + 65);
}

/* There are more of these patterns than are remembered, but not by far. */
Test(cpu, patterns_that_come_back_decode)
{
    struct seeded seeded = {{5}};
    struct code code = {10, 4};
    struct sample sample = sample_make(&seeded, code, 1, 64);
    struct coder *coder = open_coder(code, CODER_CPU);
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        uint32_t sources = pick_chunks(&seeded, chunk_mask(0, 12), code.data);
        assert_decodes(coder, &sample, sources,
                       pick_chunks(&seeded, all_chunks(code) & ~sources, 1));
    }
    coder_close(coder);
    sample_free(&sample);
}

Test(cpu, a_wanted_source_is_left_alone)
{
    struct seeded seeded = {{6}};
    struct code code = {4, 2};
    struct sample sample = sample_make(&seeded, code, 1, 100);
    struct coder *coder = open_coder(code, CODER_CPU);
    assert_decodes(coder, &sample, chunk_mask(1, 4), all_chunks(code));
    coder_close(coder);
    sample_free(&sample);
}

Test(cpu, impossible_codes_are_refused)
{
    const struct code codes[] = {{0, 2}, {MAX_CODE_WIDTH, 1}, {2, UINT32_MAX}};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        struct coder *coder;
        struct error error;
        cr_assert_eq(coder_open(codes[i], CODER_CPU, &coder, &error), -EINVAL);
    }
}
