#pragma once

#include "base/error.h"
#include "trial.h"

#include <jansson.h>

/* Adds a finished trial's samples to `result`. `floor_us` is NAN where no floor applies. */
int trial_figures_add(json_t *result, const struct trial *trial, uint64_t budget, double floor_us,
                      struct error *error);
