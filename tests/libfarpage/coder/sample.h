#pragma once

#include "../base/seeded.h"
#include "coder/coding_matrix.h"

/* Random stripes at odd addresses with gaps between, and a copy of how they should end up. */
struct sample {
    struct code code;
    struct batch batch;
    uint8_t **stripes;
    uint8_t *memory;
    uint8_t *expected;
    size_t bytes;
};

/* RAID-6, the benchmark's other codes, a mirror and a single parity. */
extern const struct code common_codes[6];

/* The CPU coder fills in the parities. */
struct sample sample_make(struct seeded *seeded, struct code code, size_t count,
                          size_t chunk_bytes);
void sample_free(struct sample *sample);

/* Changes every byte of these chunks. A second call puts them back. */
void sample_flip(struct sample *sample, uint32_t chunks);

/* This covers the gaps too. */
void sample_assert_intact(const struct sample *sample);

uint32_t all_chunks(struct code code);
uint32_t parity_chunks(struct code code);

/* `count` of the chunks in the mask, at random. */
uint32_t pick_chunks(struct seeded *seeded, uint32_t chunks, uint32_t count);

struct coder *open_coder(struct code code, enum coder_choice choice);
