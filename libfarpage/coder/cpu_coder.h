#pragma once

#include "coder/coding_matrix.h"

void cpu_coder_apply(const struct coding_matrix *matrix, struct batch batch);

/*
 * ISA-L returns with the upper halves of the vector registers in use, which slows all SSE code
 * that the thread runs afterwards.
 */
void clear_wide_registers(void);
