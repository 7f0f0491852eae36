#include "sample.h"

#include <criterion/criterion.h>
#include <string.h>

enum {
    MAX_GAP_BYTES = 64
};

const struct code common_codes[6] = {{6, 2}, {4, 2}, {8, 2}, {10, 4}, {1, 1}, {2, 1}};

uint32_t all_chunks(struct code code)
{
    return chunk_mask(0, code.data + code.parity);
}

uint32_t parity_chunks(struct code code)
{
    return chunk_mask(code.data, code.parity);
}

uint32_t pick_chunks(struct seeded *seeded, uint32_t chunks, uint32_t count)
{
    while ((uint32_t)__builtin_popcount(chunks) > count)
        chunks &= ~(UINT32_C(1) << seeded_below(seeded, MAX_CODE_WIDTH));
    return chunks;
}

struct coder *open_coder(struct code code, enum coder_choice choice)
{
    struct coder *coder = NULL;
    struct error error;
    cr_assert_eq(coder_open(code, choice, &coder, &error), 0, "%s", error.text);
    return coder;
}

static void fill(struct seeded *seeded, uint8_t *memory, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += sizeof(uint64_t))
        memcpy(memory + offset, &(uint64_t){seeded_below(seeded, UINT64_MAX)}, sizeof(uint64_t));
}

struct sample sample_make(struct seeded *seeded, struct code code, size_t count, size_t chunk_bytes)
{
    size_t pitch = ((code.data + code.parity) * chunk_bytes / MAX_GAP_BYTES + 3) * MAX_GAP_BYTES;
    struct sample sample = {.code = code, .bytes = count * pitch};
    sample.stripes = calloc(count, sizeof *sample.stripes);
    sample.memory = malloc(sample.bytes);
    sample.expected = malloc(sample.bytes);
    if (!sample.stripes || !sample.memory || !sample.expected)
        abort();
    /* Backwards, so that nothing may take the stripes for one array. */
    for (size_t i = 0; i < count; i++)
        sample.stripes[count - 1 - i] =
            sample.memory + i * pitch + seeded_below(seeded, MAX_GAP_BYTES);
    sample.batch = (struct batch){sample.stripes, count, chunk_bytes};
    fill(seeded, sample.memory, sample.bytes);
    memcpy(sample.expected, sample.memory, sample.bytes);

    struct coder *coder = open_coder(code, CODER_CPU);
    coder_encode(coder, sample.batch);
    coder_close(coder);
    for (size_t i = 0; i < count; i++) {
        uint8_t *parities = sample.stripes[i] + code.data * chunk_bytes;
        memcpy(sample.expected + (parities - sample.memory), parities, code.parity * chunk_bytes);
    }
    return sample;
}

void sample_free(struct sample *sample)
{
    free(sample->expected);
    free(sample->memory);
    free(sample->stripes);
}

void sample_flip(struct sample *sample, uint32_t chunks)
{
    size_t chunk_bytes = sample->batch.chunk_bytes;
    for (size_t i = 0; i < sample->batch.count; i++)
        for (uint32_t rest = chunks; rest; rest &= rest - 1)
            memfrob(sample->stripes[i] + (size_t)__builtin_ctz(rest) * chunk_bytes, chunk_bytes);
}

void sample_assert_intact(const struct sample *sample)
{
    cr_assert(memcmp(sample->memory, sample->expected, sample->bytes) == 0,
              "wrong bytes with %u+%u, in %zu stripes with chunks of %zu", sample->code.data,
              sample->code.parity, sample->batch.count, sample->batch.chunk_bytes);
}
