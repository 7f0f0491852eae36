#pragma once

#include "results/results.h"

extern const struct benchmark access_benchmark;
extern const struct benchmark calls_benchmark;
extern const struct benchmark codes_benchmark;
extern const struct benchmark floor_benchmark;
extern const struct benchmark policy_benchmark;
extern const struct benchmark queues_benchmark;
extern const struct benchmark sweep_benchmark;
