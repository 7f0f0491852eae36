#pragma once

#include "base/error.h"

#include <stdint.h>

/* Runs a command to its end under a subreaper process, which leaves nothing of it behind. */

struct outcome {
    int status; /* As a shell gives it. */
    uint64_t wall_time;
    uint64_t program_cpu_time; /* Of the command and the descendants that it waited for. */
    uint64_t orphan_cpu_time;  /* Of those that outlived it, as a job's pager does. */
    uint64_t peak_bytes;       /* The resident set of its largest process. */
};

/* The command's standard input is the file `input`, and its output the descriptor `output`. */
int subreaper_run(const char *const *command, const char *input, int output,
                  struct outcome *outcome, struct error *error);
